/* Running text models, and comparing them with the stored stages. */
#ifndef UTTER_TESTS_NEOX_RUN_H
#define UTTER_TESTS_NEOX_RUN_H

#include "support/reference.h"
#include "support/support.h"
#include "support/tensor_set.h"
#include "support/tiny_checkpoint.h"

#include "load/model.h"

#define LOGIT_TOLERANCE 1e-4

#define OPTIONS(...) (&(utter_model_options){ .size = sizeof(utter_model_options), __VA_ARGS__ })
#define COMPLETING(...)                                                                            \
    (&(utter_complete_options){ .size = sizeof(utter_complete_options), __VA_ARGS__ })
#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

utter_model *open_text_model(const char *path, utter_precision precision);

/* A published model in f32. The program is skipped if the model cannot be had. */
utter_model *open_exact_or_skip(const char *path);

/* These three give memory for the caller to free. */
int32_t *stage_ids(const char *which, const char *stage, int *count);
float *all_logits(const utter_model *model, const int32_t *ids, int count,
                  int step); /* [count][V] */
buffer stage_text(const utter_model *model, const char *which, const char *stage);

/* Both compare with the stage "logits" of a tiny model, and close the model. The first gives the
 * largest difference, and the second the mean KL divergence from the stage. */
double logit_error(utter_model *model, const char *which);
double logit_divergence(utter_model *model, const char *which);

void log_softmax(double *out, const float *logits, int count);
double divergence(const float *want, const float *got, int count); /* of their softmaxes */

/* Whether the text in the file gives the ids of a stage. */
bool tokenizes_as(const utter_model *model, const char *path, reference want);

/* Writes the text and reads to the end of the turn. The result lasts until the next call. */
const char *take_turn(utter_completion *completion, const char *text);

/* A copy of a tiny model, with the first `from` in its config.json changed to `to`. */
const char *edited_checkpoint(const char *which, const char *from, const char *to);

/* A new folder with these tensors, and the config and tokenizer of the model in `folder`. */
const char *model_with_tensors(const char *folder, tensor_set tensors);

#endif
