/* From logits to the next token. In order: the repetition penalty, the temperature, top-k, a
 * softmax, top-p, min-p and a draw. Among equal logits the lower id ranks first. */
#ifndef UTTER_GENERATE_SAMPLER_H
#define UTTER_GENERATE_SAMPLER_H

#include "base/common.h"
#include "base/error.h"

typedef struct {
    float temperature;    /* 0 is greedy */
    size_t top_k;         /* 0 keeps all */
    float top_p;          /* Keeps the fewest likeliest ids that reach this mass; 1 keeps all. */
    float repeat_penalty; /* Divides a recent id's logit if positive, else multiplies; 1 is none. */
    size_t repeat_window; /* how many of the last ids count as recent; 0 is none */
    float min_p;          /* Drops the ids below this share of the likeliest; 0 keeps all. */
} sampler_settings;

typedef struct {
    int32_t id;
    float probability;
} candidate;

/* At least one id, with probabilities that are above 0 and sum to 1. They come likeliest first if
 * top-k or top-p is in use, and otherwise by id. */
typedef struct {
    const candidate *at;
    size_t count;
} distribution;

/* A sampler holds working memory, so it serves one thread at a time. It keeps nothing between
 * calls, so several sequences may share it. */
typedef struct sampler sampler;

/* For rows of `vocabulary` logits. Checks the settings. No other call allocates. */
utter_status sampler_create(size_t vocabulary, const sampler_settings *settings, sampler **out);
void sampler_free(sampler *s); /* Accepts NULL. */

/* Gives the distribution for the next draw, valid until the sampler's next call. `history` holds
 * the ids so far, oldest first; those outside the vocabulary are ignored. A logit of -INFINITY bans
 * its id. Fails if a logit is NaN or +INFINITY, or if every id is banned. */
utter_status sampler_filter(sampler *s, const float *logits, const int32_t *history,
                            size_t history_count, distribution *out);

/* Gives the last filter's result another temperature, above 0, for a maker that applies it last. */
void sampler_reheat(sampler *s, float temperature, distribution *d);

/* The likeliest candidate; the first one in a tie. */
candidate sampler_likeliest(distribution d);

/* The index of the first of the highest logits. */
int32_t likeliest_id(const float *logits, int count);

/* What to take from logits to make log probabilities of them. -INFINITY if every id is banned, and
 * NaN if a logit is NaN or +INFINITY. */
double log_sum_exp(const float *logits, int count);

/* Bans each id of `logits` but the top-k by `ranks`. Fails like sampler_filter() on bad ranks. */
utter_status sampler_shortlist(sampler *s, size_t k, const float *ranks, float *logits);

/* Draws an id, as a pure function of the arguments. `key` is from random_key(), and `index` counts
 * the draws. */
int32_t sampler_draw(distribution d, uint64_t key, uint64_t index);

/* sampler_filter() and then sampler_draw(), whose index is `history_count`. Without top-k and top-p
 * this is far quicker, since no distribution is listed. */
utter_status sampler_choose(sampler *s, const float *logits, const int32_t *history,
                            size_t history_count, uint64_t key, int32_t *id);

#endif
