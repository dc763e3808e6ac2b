/* Running a recorded transformer. */
#include <math.h>

#include "nn/transformer.h"

utter_status transformer_pass_init(transformer_pass *p, const transformer *t,
                                   const atomic_bool *cancel)
{
    *p = (transformer_pass){ .model = t, .cancel = cancel };
    return runner_new(t->body, t->backend, cancel, &p->body);
}

void transformer_pass_free(transformer_pass *p)
{
    runner_free(p->body);
    buffer_free(&p->rope);
    buffer_free(&p->positions);
}

utter_status transformer_cache(const transformer *t, kv_cache **out)
{
    const transformer_shape *s = &t->shape;
    const cache_shape shape = { s->layers, s->kv_heads, s->head_dim, t->fp16_cache };
    return t->backend->cache_new(t->backend, shape, out);
}

utter_status transformer_fork(const transformer *t, const sequence *from, sequence *to)
{
    *to = *from;
    to->cache = NULL;
    TRY(transformer_cache(t, &to->cache));
    TRY(t->backend->cache_reserve(t->backend, to->cache, from->past));
    t->backend->cache_copy(t->backend, to->cache, from->cache, from->past);
    return UTTER_OK;
}

/* The angle is rounded to f32 where the makers' code rounds it, which shows at late positions. */
void rope_row(int rope_dim, float theta, int64_t position, float *row)
{
    const int pairs = rope_dim / 2;
    for (int i = 0; i < pairs; i++) {
        const float angle = (float)position * (1 / powf(theta, (float)i / (float)pairs));
        row[i] = cosf(angle);
        row[pairs + i] = sinf(angle);
    }
}

static utter_status append_rope(transformer_pass *p, int32_t position)
{
    const transformer_shape *s = &p->model->shape;
    TRY(buffer_reserve(&p->rope, s->rope_dim * sizeof(float)));
    rope_row(s->rope_dim, s->rope_theta, position, (float *)(p->rope.data + p->rope.size));
    buffer_set_size(&p->rope, p->rope.size + s->rope_dim * sizeof(float));
    return buffer_append(&p->positions, &position, sizeof position);
}

static void clear_rope(transformer_pass *p)
{
    buffer_set_size(&p->rope, 0);
    buffer_set_size(&p->positions, 0);
}

static utter_status fill_context(transformer_pass *p, runner *r, const float *x, const sequence *s)
{
    clear_rope(p);
    for (int i = 0; p->model->context_rope && i < s->rows; i++)
        TRY(append_rope(p, i));
    const source inputs[] = { { s->rows, .data = x }, { s->rows, .data = p->rope.data } };
    TRY(runner_start(r, inputs, false));
    runner_set_sequences(r, (sequence_list){ s, 1 });
    return runner_read(r, 0, &(float){ 0 }, 1, &(size_t){ 0 });
}

utter_status transformer_context(transformer_pass *p, const float *x, int rows, kv_cache **out)
{
    const transformer_shape *s = &p->model->shape;
    backend *b = p->model->backend;
    const cache_shape shape = { s->layers, context_kv_heads(s), s->head_dim, p->model->fp16_cache };
    TRY(b->cache_new(b, shape, out));

    runner *r = NULL;
    utter_status status = b->cache_reserve(b, *out, rows);
    if (status == UTTER_OK) status = runner_new(p->model->context, b, p->cancel, &r);
    if (status == UTTER_OK) status = fill_context(p, r, x, &(sequence){ rows, .cache = *out });
    runner_free(r);
    if (status != UTTER_OK) {
        b->cache_free(b, *out);
        *out = NULL;
    }
    return status;
}

utter_status transformer_run_on(transformer_pass *p, runner *r, sequence *sequences, int count,
                                const float *x, const int32_t *positions, float *out)
{
    backend *b = p->model->backend;
    int rows = 0;
    clear_rope(p);
    for (sequence *s = sequences; s < sequences + count; rows += s++->rows) {
        s->fp16 = p->model->fp16_cache;
        if (s->cache) TRY(b->cache_reserve(b, s->cache, s->past + s->rows));
        for (int i = 0; p->model->shape.rope_dim && i < s->rows; i++)
            TRY(append_rope(p, positions ? positions[rows + i] : s->past + i));
    }

    const source inputs[] = { { rows, .data = x },
                              { rows, .data = p->rope.data },
                              { rows, .data = p->positions.data },
                              { 1, .data = p->row } };
    TRY(runner_start(r, inputs, false));
    runner_set_sequences(r, (sequence_list){ sequences, count });
    TRY(runner_read(r, 0, out, rows, &(size_t){ 0 }));
    for (sequence *s = sequences; s < sequences + count; s++)
        if (s->cache) s->past += s->rows;
    return UTTER_OK;
}

utter_status transformer_run(transformer_pass *p, sequence *sequences, int count, const float *x,
                             const int32_t *positions, float *out)
{
    return transformer_run_on(p, p->body, sequences, count, x, positions, out);
}
