/* Sampling a phrase's codes. Its candidates all follow one prompt, and CLVP chooses among them. */
#ifndef UTTER_TORTOISE_CANDIDATES_H
#define UTTER_TORTOISE_CANDIDATES_H

#include "models/tortoise/plan.h"

typedef struct candidate_set candidate_set;

/* One run of the GPT. If the plan streams, its output is the latent of each step. */
typedef struct {
    generation generation; /* first, so that the pointers convert */
    candidate_set *set;
    sampler *sampler; /* while it runs */
    uint64_t key;
    int32_t *codes; /* with room for the plan's most; the stop is not among them */
    int count;
    bool stopped;
} code_sample;

/* Starts zeroed, but for the first five fields. What they point to must outlive it. */
struct candidate_set {
    const tortoise *model;
    const speech_request *request;
    const tortoise_plan *plan;
    generator *generator;
    const float *voice; /* the GPT's latent */
    buffer ids;         /* int32: the text */
    branch prompt;
    code_sample *samples; /* [plan->candidates] */
    int32_t *histories;
};

void candidates_free(candidate_set *s);

/* Queues new samples, in place of any earlier ones. `s` may not move afterwards. */
utter_status candidates_queue(candidate_set *s, uint64_t key);

/* Returns when all samples are over. `stage` is for progress. */
utter_status candidates_await(candidate_set *s, const char *stage);

/* How many of the samples, which are over, ended with the stop code. */
int candidates_stopped(const candidate_set *s);

/* Pads the samples, and gives the one that best fits the text. Any that stopped beats the rest. */
utter_status candidates_choose(candidate_set *s, const code_sample **best);

/* Leaves the latents of a padded sample in the states of the generator's pass. */
utter_status candidates_latents(candidate_set *s, const code_sample *sample, int *rows);

#endif
