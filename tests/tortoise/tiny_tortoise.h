/* The tiny Tortoise of the folder "tortoise": all seven files, with a width of 128 and two layers
 * where the maker's classes let one choose. A tensor's name in the manifest is PART/NAME.
 *
 * tiny.stages is from tortoise-tts 3.0.0 in f32, by tests/reference/tortoise_tiny.py, which gives
 * the inputs. All but the codes and the times are thinned, as difference() expects.
 *
 *   melN, clonedN, randomN   for latent N of a voice
 *   latents, logits          of the GPT, for 70 ids and 140 codes
 *   scores                   CLVP's, for four takes
 *   condition, estimateN     of the denoiser, for 131 latents, with the condition and without
 *   times, diffusedN         the steps of six schedules, and the mels of three samplers
 *   hifigan, univnet         samples
 *   codesN, samplesN         the maker's tts() for TEXT and row N of RUNS in tiny.c
 *
 * texts.tsv has a text, its cleaned form and its ids on each line. */
#ifndef UTTER_TESTS_TINY_TORTOISE_H
#define UTTER_TESTS_TINY_TORTOISE_H

#include "cli/spoken.h"
#include "models/tortoise/model.h"
#include "support/tensor_set.h"

#define TEXT "Dr. Lee paid $3 for it."
#define GREEDY "top_p=0.000001"
#define TWO_STEPS "preset=short", "diffusion_iterations=2"

enum { TINY_WIDTH = 128 };

/* Under the names of the maker's file. */
tensor_set part_tensors(tortoise_part part);

/* A copy of a tensor's values, which takes their place in the set. */
float *own_values(tensor_set all, const char *called);

/* The GPT with a position that calls for the stop token, after so many codes. */
tensor_set stopping_after(tensor_set all, int codes);

/* The folder of the maker's files, which are written at the first call. */
const char *tiny_tortoise(int codes);

/* The replacement "PART=PATH", for tensors that are saved under a name of their own. */
const char *replacement(tortoise_part part, tensor_set tensors);

/* There is no network, and no packed cache. */
utter_status try_open_tortoise(const char *path, const char *const *parts, uint32_t threads,
                               utter_precision precision, utter_model **out);
utter_model *open_tortoise(const char *path, const char *const *parts, utter_precision precision);
const tortoise *inside(const utter_model *model);

rows floats_of(const buffer *b);

/* The largest, between the values and a thinned stage of FILE.stages. A negative number is none. */
double difference(const char *file, const char *stage, int number, rows got);

/* Raw speech of TEXT, against the stages of that number. Returns the samples' difference. */
double compare_run(const utter_model *model, const char *file, int number,
                   const char *const *settings);

/* A mono WAV file of floats, whose path it returns. */
const char *save_clip(const char *file, rows samples, uint32_t rate);

#endif
