/* Runs Kokoro as the scripts in tests/reference did, and lays out the tiny one's files. */
#ifndef UTTER_TESTS_KOKORO_RUN_H
#define UTTER_TESTS_KOKORO_RUN_H

#include "cli/spoken.h"
#include "support/tensor_set.h"

#include "models/kokoro/utterance.h"
#include "models/kokoro/voices.h"

enum { VOICE_SEED = 41, NOISE_SEED, SOURCE_SEED, STEP = 7 };

#define ALL_F32 UTTER_PRECISION_F32

typedef struct {
    kokoro_network network;
    kokoro_utterance utterance;
} kokoro_run;

kokoro_run *open_run(const char *path, utter_precision precision);
void close_run(kokoro_run *r);

rows drawn_voice(uint64_t seed, float size);
void plan(kokoro_run *r, const char *phonemes, rows voice, float pace);

/* After plan(). The first has the run's own source, and the second random spectra. */
rows own_sound(kokoro_run *r, uint64_t key);
rows injected_sound(kokoro_run *r);

/* The source's signal, with uniform noise of this size. */
rows source_signal(const kokoro_run *r, float noise);

rows every(rows all, size_t first, size_t step);

/* Checks a case's durations, curves and sound against tests/data/kokoro/NAME.stages, and returns
 * the last's dB. */
double assert_matches(kokoro_run *r, const char *stages, int number, double least_db);

/* The tiny model's file. Beside it, the folder "voices" has af_heart, af_bella and bf_emma, which
 * are drawn_voice() of a half from VOICE_SEED on. */
const char *tiny_kokoro(void);
const char *save_voice(const char *file, rows voice);

#endif
