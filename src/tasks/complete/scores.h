/* The log-probabilities of tokens. A token's scores are its own utter_token_value, and then those
 * of the `top` likeliest tokens in its place, likeliest first. */
#ifndef UTTER_COMPLETE_SCORES_H
#define UTTER_COMPLETE_SCORES_H

#include "generate/language_model.h"

utter_status check_token_ids(const text_model *m, const int32_t *ids, size_t count);

/* `top` is at most the vocabulary. */
utter_status score_token(const float *logits, int vocabulary, int32_t id, int top,
                         utter_token_value *scores);

/* Runs `count` ids after those that the branch has had, and appends the scores of the id that
 * follows each. */
utter_status score_tokens(const language_model *m, decoder_pass *pass, branch *b,
                          const int32_t *ids, int count, int top, buffer *scores);

#endif
