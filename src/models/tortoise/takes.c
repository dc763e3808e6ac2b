#include "models/tortoise/takes.h"

#include <stdlib.h>

#include "base/random.h"

/* The maker's penalty also falls on the ids that stand in for the prompt. So they come before each
 * take's codes, and the last is the first input too. */
static const int32_t LEAD[] = { 1, START_CODE };
enum { LEAD_COUNT = COUNT_OF(LEAD) };

utter_status takes_init(take_batch *b, const gpt *g, const tortoise_plan *plan,
                        const atomic_bool *cancel)
{
    const size_t room = LEAD_COUNT + plan->most_codes;
    b->plan = plan;
    b->takes = calloc(plan->candidates, sizeof *b->takes);
    b->histories = calloc(plan->candidates * room, sizeof *b->histories);
    if (!b->takes || !b->histories) return fail_memory();
    for (int i = 0; i < plan->candidates; i++) {
        for (int k = 0; k < LEAD_COUNT; k++)
            b->histories[i * room + k] = LEAD[k];
        b->takes[i].codes = b->histories + i * room + LEAD_COUNT;
    }
    TRY(sampler_create(CODE_COUNT, &plan->sampling, &b->sampler));
    return gpt_pass_init(&b->pass, g, cancel);
}

void takes_free(take_batch *b)
{
    for (int i = 0; i < MOST_BATCH; i++)
        gpt_sequence_free(&b->pass, &b->sequences[i]);
    gpt_pass_free(&b->pass);
    sampler_free(b->sampler);
    free(b->takes);
    free(b->histories);
}

void takes_restart(take_batch *b, uint64_t key)
{
    b->started = b->running = 0;
    for (int i = 0; i < b->plan->candidates; i++)
        b->takes[i] = (take){ b->takes[i].codes, .key = random_key(key, i, 0) };
}

static utter_status draw(take_batch *b, take *t, float *logits)
{
    logits[START_CODE] = -INFINITY; /* It is no sound, and CLVP has no row for it. */
    distribution d;
    TRY(sampler_filter(b->sampler, logits, t->codes - LEAD_COUNT, LEAD_COUNT + t->count, &d));
    const int32_t code = sampler_draw(d, t->key, t->count);
    t->stopped = code == STOP_CODE;
    if (!t->stopped) t->codes[t->count++] = code;
    return UTTER_OK;
}

/* A cache is large, so it goes as soon as no take is waiting for it. */
static void retire(take_batch *b, int place)
{
    const int last = --b->running;
    const sequence spare = b->sequences[place];
    b->sequences[place] = b->sequences[last];
    b->runners[place] = b->runners[last];
    b->sequences[last] = spare;
    if (b->started == b->plan->candidates) gpt_sequence_free(&b->pass, &b->sequences[last]);
}

utter_status takes_step(take_batch *b)
{
    for (; b->running < b->plan->batch && b->started < b->plan->candidates; b->running++) {
        TRY(gpt_restart(&b->pass, &b->sequences[b->running]));
        b->runners[b->running] = &b->takes[b->started++];
    }
    for (int i = 0; i < b->running; i++)
        TRY(gpt_add_code(&b->pass, &b->sequences[i],
                         b->runners[i]->codes[b->runners[i]->count - 1]));
    TRY(gpt_run(&b->pass, b->sequences, b->running));

    for (int i = b->running - 1; i >= 0; i--) {
        take *t = b->runners[i];
        TRY(draw(b, t, (float *)b->pass.logits.data + (size_t)i * CODE_COUNT));
        if (t->stopped || t->count == b->plan->most_codes) retire(b, i);
    }
    return UTTER_OK;
}
