/* An open Tortoise, as the files of its folder share it. */
#ifndef UTTER_TORTOISE_MODEL_H
#define UTTER_TORTOISE_MODEL_H

#include "models/tortoise/files.h"
#include "models/tortoise/gpt.h"

enum {
    TORTOISE_RATE = 24000,
    CLIP_RATE = 22050, /* of recordings, and of the codes */
    CODE_SAMPLES = 1024,
    CODE_FRAMES = 4, /* of a mel at that rate */
    MEL_BANDS = 100,
};

enum { VOICE_OF_GPT, VOICE_OF_DIFFUSION }; /* a voice's latents */

/* The stages of random_key(). The first two are a voice's latents. */
enum { DRAW_DIFFUSION = VOICE_LATENTS, DRAW_VOCODER, DRAW_CANDIDATES };

typedef struct lazy_networks lazy_networks;

typedef struct {
    speech_model shared; /* first, so that the two pointers convert */
    tortoise_files files;
    backend *backend;
    utter_precision precision; /* This field and the next two are for networks that load late. */
    verdict_list *verdicts;
    const weight_store *store; /* may be NULL */
    bpe *tokenizer;
    gpt gpt;
    graph *hifigan; /* NULL without its file */
    lazy_networks *lazy;
} tortoise;

/* Makes a buffer hold so many floats; NULL when out of memory. */
static inline float *floats_in(buffer *b, size_t count)
{
    buffer_set_size(b, 0);
    if (buffer_reserve(b, count * sizeof(float)) != UTTER_OK) return NULL;
    buffer_set_size(b, count * sizeof(float));
    return (float *)b->data;
}

extern const synthesis TORTOISE_SYNTHESIS;

#endif
