/* The tiny Dias, and what the makers' code computed from them, in the folder "dia":
 *
 *   tiny   June's release in transformers' layout, with the real ids and delays, for dac/tiny
 *   small  the same with 2 channels of 32 codes and unusual settings, for dac/small
 *   april  April's release in Nari Labs' layout, for dac/tiny
 *
 *   eos_gain       [1][1]  on the weights of the first channel's EOS, after they are drawn
 *   with, without  [4][..] every seventh logit of rows 0, 1, 17 and 79, with script_text(0) and
 *                          with zeros. The 80 rows are ids from the seed 41.
 *   runN           [3][1]  a number for script_text(), frames of prompt, and max_tokens
 *   codesN         [T][C]  the greedy codes. Even runs end by EOS, and odd ones by max_tokens.
 *   audio5         [..][1] every 31st sample of that run; June only
 *   filteredN      [..][3] channel, id and probability, for the logits of tests/dia/tiny.c */
#ifndef UTTER_TESTS_TINY_DIA_H
#define UTTER_TESTS_TINY_DIA_H

#include "cli/spoken.h"
#include "support/tensor_set.h"

#define TRANSCRIPT "[S1] Hello there. "

const char *script_text(int number);

tensor_set dia_tensors(const char *name);

/* Writes the tensors, and the config.json of a model, to a new folder. */
const char *save_dia(tensor_set tensors, const char *file, const char *config_of);

const char *tiny_dia(const char *name); /* its folder */
const char *dac_part(const char *name); /* "codec=PATH", for that model */

/* `part` may be NULL. The packed cache is in the scratch folder, unless UTTER_CACHE is "off". */
utter_status try_open_dia(const char *path, const char *part, uint32_t threads,
                          utter_precision precision, utter_model **out);
utter_model *open_dia(const char *name, uint32_t threads, utter_precision precision);

/* The recording of so many frames that the references clone, and its voice. */
rows dia_clip(const utter_model *model, int frames);
utter_voice *dia_voice(const utter_model *model, int frames);

/* One of the stored runs. */
spoken greedy_run(const utter_model *model, const char *name, int run);
rows stored_codes(const char *name, int run);

#endif
