/* Tiny music models, laid out as the maker's repository. tests/reference/acestep_song.py makes them
 * and their songs, in the folder "song".
 *
 *   turbo    a DiT of 3 layers, as wide as its encoders, with a window of 6
 *   xl-base  a wider DiT of 2 layers, with XL's learned row of timbre and a window of 128
 *
 * They share "text", a Qwen3 with a tokenizer of Qwen2's kind, and "vae": 8 kHz, a hop of 320 and
 * latents of 8. The silence is [750][8] from the seed 23. */
#ifndef UTTER_TESTS_ACESTEP_SONG_FILES_H
#define UTTER_TESTS_ACESTEP_SONG_FILES_H

#include "cli/codec_models.h"

#define SONG_TEXT "Qwen3-Embedding-0.6B/model.safetensors"
#define SONG_TOKENIZER "Qwen3-Embedding-0.6B/tokenizer.json"

enum { SONG_RATE = 8000, SONG_HOP = 320, SONG_WIDTH = 8, SONG_SILENCE_FRAMES = 750 };

/* The texts of the stored songs. The caption's accent is not composed. */
#define SONG_CAPTION "A slow waltz, with a cafe\xcc\x81 piano"
#define SONG_LYRICS "[Verse]\nWE'LL wait 120 days,\n\nby the quay"

/* The folder of the repository, which lasts until the program exits. Also points UTTER_CACHE at a
 * scratch folder. */
const char *tiny_song_model(const char *dit);

/* The inputs of the stored songs. */
rows song_noise(size_t frames);
rows song_latents(size_t frames);
rows song_silence(void);

#endif
