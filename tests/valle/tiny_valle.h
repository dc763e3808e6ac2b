/* The tiny VALL-Es of the folder "valle":
 *
 *   tiny  the reference model's settings, with 2 layers of 2 heads of 64
 *   old   the maker's defaults: no length, no sums of levels, one count of positions, causal
 *         throughout, and biases in the heads
 *
 * NAME.stages is from the maker's classes at commit 73833ee, in f32, with its head "stt" renamed to
 * the "phn" that this commit asks for. Frames are random_codes() of 8 levels.
 *
 * - seedN, codesN: TTS.inference() for row N of RUNS in tiny.c, and the seed of its prompt
 * - rowsN, positionsN: what reaches the transformer in case N of lay_case(), 4 channels of each row
 * - logitsN: every seventh of that case's logits; for the length, all
 * - heard: 30 ids for 5 frames from the seed 1, in language 1
 * - lengths: [12][2], as hundred thousands and the rest, for prompts from the seeds 0 to 11
 * - filteredN: ids and probabilities after row N of FILTERS in tiny.c
 * - masked: frames masked in each step of SCHEDULES in tiny.c
 * - points, ids: a text of every token, and what the maker's tokenizer.json makes of it
 *
 * llama.stages is transformers' LlamaModel on [150][128] values from the seed 11: every tenth row
 * of the output, "causal" and "full", and the "positions". */
#ifndef UTTER_TESTS_TINY_VALLE_H
#define UTTER_TESTS_TINY_VALLE_H

#include "cli/spoken.h"
#include "models/valle/model.h"
#include "models/valle/prompt.h"
#include "support/tensor_set.h"

#define HELLO "həlˈoʊ wˈɜːld."
#define EXCELLENT "wˈʌns ɐɡˈɛn, ˈɛksələnt wˈɜːk."
#define AR_GREEDY "ar_temperature=0"

const char *valle_settings(const char *model); /* as JSON */

/* A .sft file whose metadata has this key. Returns its path. */
const char *save_sft(tensor_set tensors, const char *file, const char *key, const char *value);
const char *tiny_valle(const char *model);

/* Files of tiny codecs with the real numbers of codes. */
const char *valle_encodec(void);
const char *valle_vocos(void);
tensor_set valle_vocos_tensors(void);

/* NULL `parts` are those two. There is no network, and no packed cache. */
utter_status try_open_valle(const char *path, const char *const *parts, uint32_t threads,
                            utter_precision precision, utter_model **out);
utter_model *open_valle(const char *path, utter_precision precision);
const valle_network *network_of(const utter_model *model);

/* Lasts until the program exits; NULL for no frames. */
const utter_voice *voice_of(rows frames);
rows random_frames(uint64_t seed, int count);

/* The transformer on the input of llama.stages, at its own width; every tenth row. */
rows transformed(const transformer *t, const int32_t *positions, bool unmasked);
double largest_error(rows want, rows got);

#endif
