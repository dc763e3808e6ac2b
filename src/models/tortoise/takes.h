/* Sampling. A take is one run of codes for the prompt. Several share each pass over the weights,
 * and one that ends gives its place to the next. */
#ifndef UTTER_TORTOISE_TAKES_H
#define UTTER_TORTOISE_TAKES_H

#include "models/tortoise/plan.h"

typedef struct {
    int32_t *codes; /* with room for the plan's most; the stop is not among them */
    int count;
    bool stopped;
    uint64_t key;
} take;

/* Starts zeroed. */
typedef struct {
    const tortoise_plan *plan;
    gpt_pass pass;
    sampler *sampler;
    take *takes; /* [candidates] */
    int32_t *histories;
    int started, running;
    take *runners[MOST_BATCH];
    sequence sequences[MOST_BATCH];
} take_batch;

/* The plan must outlive the batch. Call takes_free() in any case. */
utter_status takes_init(take_batch *b, const gpt *g, const tortoise_plan *plan,
                        const atomic_bool *cancel);
void takes_free(take_batch *b);

/* Forgets all takes. New ones follow the pass's prompt. */
void takes_restart(take_batch *b, uint64_t key);

/* Draws once for each take that is running. The pass then holds the latents that they drew from. */
utter_status takes_step(take_batch *b);

static inline int takes_ended(const take_batch *b)
{
    return b->started - b->running;
}

#endif
