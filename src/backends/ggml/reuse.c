/* Plans are kept, and found again by a key that holds all that shapes them. The key leaves out the
 * position in the piece and in the caches, so a decoding step runs the plan of the step before,
 * which lets CUDA replay it as one launch. */
#include <stdlib.h>
#include <string.h>

#include "backends/ggml/cache.h"

enum { MOST_PLANS = 128 };

static int64_t number(const void *address)
{
    return (int64_t)(uintptr_t)address;
}

/* The ends of the piece count only when they are within reach. */
static utter_status describe_input(buffer *key, const op_job *j, int input)
{
    const view *v = &j->in[input];
    const op_reach reach = reach_of(j->op, input);
    const span rows = gpu_reached(j, input);
    const int64_t facts[] = { number(v->data),
                              rows.first - v->first,
                              MIN(v->length, rows.end) - rows.first,
                              MIN(v->length, reach.left + reach.right + 1),
                              j->first % reach.up,
                              number(j->save[input].to),
                              number(j->save[input].from),
                              (int64_t)j->save[input].bytes };
    return buffer_append(key, facts, sizeof facts);
}

/* An op's weights change while a lender has it. */
static utter_status describe_job(buffer *key, const op_job *j)
{
    const bool has_matrix = j->op->op == OP_CONV || j->op->op == OP_LSTM;
    const int64_t facts[] = { number(j->op),
                              j->rows,
                              number(j->out.data),
                              j->first - j->out.first,
                              j->restore.bytes ? number(j->restore.from) : 0,
                              has_matrix ? number(j->op->conv.layer.packed) : 0 };
    TRY(buffer_append(key, facts, sizeof facts));
    for (int input = 0; input < OP_MAX_INPUTS; input++)
        if (j->op->in[input]) TRY(describe_input(key, j, input));
    return UTTER_OK;
}

static utter_status describe_sequences(device *d, sequence_list list)
{
    for (int i = 0; i < list.count; i++) {
        const int64_t facts[] = { list.items[i].rows, list.items[i].unmasked };
        TRY(buffer_append(&d->key, facts, sizeof facts));
    }
    for (const lane_layout *l = d->lanes; l < d->lanes + COUNT_OF(d->lanes); l++) {
        const int64_t facts[] = { number(l->pool), l->in_order, (int64_t)l->groups.size };
        TRY(buffer_append(&d->key, facts, sizeof facts));
        if (l->pool) TRY(buffer_append(&d->key, l->groups.data, l->groups.size));
    }
    return UTTER_OK;
}

/* Takes the plan with this key out of the list. If there is none, makes room for a new plan. */
static plan *take_plan(device *d)
{
    plan **link = &d->plans;
    for (int seen = 1; *link; link = &(*link)->next, seen++) {
        const buffer *key = &(*link)->key;
        if (key->size == d->key.size && memcmp(key->data, d->key.data, key->size) == 0)
            return gpu_plan_unlink(link);
        if (seen == MOST_PLANS) break;
    }
    if (*link) gpu_plan_free(gpu_plan_unlink(link));
    return NULL;
}

static utter_status new_plan(device *d, const op_job *jobs, int supported, int count, plan **out)
{
    plan *p = *out = calloc(1, sizeof *p);
    if (!p) return fail_memory();
    utter_status status = buffer_append(&p->key, d->key.data, d->key.size);
    if (status == UTTER_OK) status = gpu_plan_jobs(d, jobs, supported, count, p);
    if (status != UTTER_OK) gpu_plan_free(p);
    return status;
}

utter_status gpu_run_supported(device *d, const op_job *jobs, int supported, int count, int *done)
{
    d->key.size = 0;
    TRY(describe_sequences(d, jobs->sequences));
    for (int i = 0; i < supported; i++)
        TRY(describe_job(&d->key, &jobs[i]));

    plan *p = take_plan(d);
    if (!p) TRY(new_plan(d, jobs, supported, count, &p));
    p->next = d->plans;
    d->plans = p;
    *done = p->jobs;
    return gpu_plan_run(d, p);
}
