#include "generate/replay.h"

#include "base/random.h"
#include "generate/sampler.h"

typedef struct {
    const replay *replay;
    decoder_pass pass;
    branch branches[2];
    int count;
} replayer;

static utter_status start(replayer *p, const replay *r)
{
    *p = (replayer){ r, { .model = r->decoder }, .count = r->guidance != 0 ? 2 : 1 };
    for (int i = 0; i < p->count; i++) {
        branch *b = &p->branches[i];
        TRY(r->start(r->model, b, i));
        TRY(branch_reserve(b, r->decoder, b->sequence.rows + r->steps));
    }
    return UTTER_OK;
}

static void finish(replayer *p)
{
    for (int i = 0; i < p->count; i++)
        branch_free(&p->branches[i], p->replay->decoder);
    decoder_pass_free(&p->pass);
}

static utter_status add_step(replayer *p, const buffer *ids, int step)
{
    const replay *r = p->replay;
    for (int i = 0; i < p->count; i++)
        TRY(r->add_step(r->model, &p->branches[i], (const int32_t *)ids->data + step * r->channels,
                        step));
    return UTTER_OK;
}

/* Runs the waiting rows, and appends the guided logits of the last `rows`. */
static utter_status run(replayer *p, int rows, buffer *out)
{
    const replay *r = p->replay;
    TRY(decoder_run(&p->pass, (branch *[]){ p->branches, p->branches + 1 }, p->count, rows,
                    r->head));
    const size_t outputs = decoder_outputs(r->decoder, r->head), all = rows * outputs;
    float *logits = (float *)p->pass.logits.data;
    for (size_t i = 0; p->count == 2 && i < all; i++)
        logits[i] = logits[all + i] + r->guidance * (logits[i] - logits[all + i]);
    for (size_t at = 0; at < all; at += outputs / r->channels)
        TRY(buffer_append(out, logits + at, r->choices * sizeof *logits));
    return UTTER_OK;
}

static utter_status draw_steps(replayer *p, sampler *s, buffer *logits, buffer *ids, buffer *states)
{
    const replay *r = p->replay;
    for (int step = 0; step < r->steps - 1; step++) {
        buffer_set_size(logits, 0);
        TRY(run(p, 1, logits));
        if (states) TRY(buffer_append(states, p->pass.states.data, p->pass.states.size / p->count));
        for (int channel = 0; channel < r->channels; channel++) {
            distribution choices;
            TRY(sampler_filter(s, (float *)logits->data + channel * r->choices, NULL, 0, &choices));
            const int32_t id = sampler_draw(choices, random_key(1, 0, channel), step);
            TRY(buffer_append(ids, &id, sizeof id));
        }
        TRY(add_step(p, ids, step));
    }
    return UTTER_OK;
}

utter_status replay_generate(const replay *r, buffer *ids, buffer *states)
{
    const sampler_settings settings = { 1, .top_k = 40, .top_p = 1, .repeat_penalty = 1 };
    replayer p;
    sampler *s = NULL;
    buffer logits = { 0 };
    utter_status status = start(&p, r);
    if (status == UTTER_OK) status = sampler_create(r->choices, &settings, &s);
    if (status == UTTER_OK) status = draw_steps(&p, s, &logits, ids, states);
    buffer_free(&logits);
    sampler_free(s);
    finish(&p);
    return status;
}

utter_status replay_logits(const replay *r, const buffer *ids, probe_output *out)
{
    replayer p;
    out->width = r->choices;
    utter_status status = start(&p, r);
    for (int step = 0; status == UTTER_OK && r->add_step && step < r->steps - 1; step++)
        status = add_step(&p, ids, step);
    if (status == UTTER_OK) status = run(&p, r->steps, &out->values);
    finish(&p);
    return status;
}
