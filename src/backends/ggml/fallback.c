/* A job that the device cannot run goes to the CPU back end, on the host's side of its memory. */
#include <stdlib.h>

#include "backends/ggml/cache.h"

/* ---- Attention, whose caches the CPU needs in its own form ----------------------------------- */

/* Makes a cache of one slot, with the first `filled` positions of the device's and room for more.
 */
static utter_status borrow_cache(device *d, const kv_cache *cache, int slot, int filled, int more,
                                 kv_cache **out)
{
    backend *cpu = d->cpu;
    const cache_shape shape = on_device(cache)->pool->shape;
    TRY(cpu->cache_new(cpu, (cache_shape){ 1, shape.heads, shape.head_dim, false }, out));
    TRY(cpu->cache_reserve(cpu, *out, filled + more));
    if (filled == 0) return UTTER_OK;

    const int channels = shape.heads * shape.head_dim;
    const size_t count = (size_t)filled * channels;
    TRY(buffer_reserve(&d->staging, (2 * count + filled) * sizeof(float)));
    float *rows = (float *)d->staging.data;
    const tensor heads = { .channels = channels };
    const tensor op = {
        OP_STORE_KV, 1, { &heads, &heads }, .attention = { shape.head_dim, .keys = KEYS_IN_CACHE }
    };
    const op_job j = { &op, .rows = filled, .out = { rows + 2 * count, 0, filled, 1 },
                       .in = { { rows, 0, filled, channels },
                               { rows + count, 0, filled, channels } },
                       .sequences = { &(sequence){ filled, .cache = *out }, 1 } };
    TRY(gpu_cache_exchange(d, cache, slot, (span){ 0, filled }, &j.in[0], &j.in[1], COPY_OUT));
    return cpu->run(cpu, &j, 1, NULL);
}

static utter_status borrow_caches(device *d, const attention_layer *layer, const sequence *s,
                                  sequence *twin)
{
    if (layer->keys == KEYS_OF_CONTEXT && s->context)
        return borrow_cache(d, s->context, layer->slot, s->context_rows, 0,
                            (kv_cache **)&twin->context);
    if (layer->keys == KEYS_OF_CONTEXT || !s->cache) return UTTER_OK;
    if (s->prefix_rows)
        TRY(borrow_cache(d, s->prefix, layer->slot, s->prefix_rows, 0, (kv_cache **)&twin->prefix));
    return borrow_cache(d, s->cache, layer->slot, s->past, s->rows, &twin->cache);
}

static utter_status return_new_keys(device *d, const op_job *j, const sequence *s, int first_row)
{
    if (j->op->attention.keys != KEYS_IN_CACHE || !s->cache || !s->rows) return UTTER_OK;
    const view *in = &j->in[j->op->op == OP_STORE_KV ? 0 : 1];
    const view keys = { view_row(&in[0], first_row), s->past, .stride = in[0].stride };
    const view values = { view_row(&in[1], first_row), s->past, .stride = in[1].stride };
    return gpu_cache_exchange(d, s->cache, j->op->attention.slot,
                              (span){ s->past, s->past + s->rows }, &keys, &values, COPY_IN);
}

static utter_status attend_with_twins(device *d, const op_job *j, sequence *twins)
{
    const sequence *own = j->sequences.items;
    for (int i = 0; i < j->sequences.count; i++) {
        twins[i] = own[i];
        twins[i].context = twins[i].prefix = twins[i].cache = NULL;
        TRY(borrow_caches(d, &j->op->attention, &own[i], &twins[i]));
    }
    tensor op = *j->op;
    op.attention.slot = 0;
    op_job on_cpu = *j;
    on_cpu.op = &op;
    on_cpu.sequences.items = twins;
    TRY(d->cpu->run(d->cpu, &on_cpu, 1, NULL));
    for (int i = 0, row = 0; i < j->sequences.count; row += own[i++].rows)
        TRY(return_new_keys(d, j, &own[i], row));
    return UTTER_OK;
}

static utter_status attend_on_cpu(device *d, const op_job *j)
{
    sequence *twins = calloc(j->sequences.count, sizeof *twins);
    if (!twins) return fail_memory();
    const utter_status status = attend_with_twins(d, j, twins);
    for (const sequence *s = twins; s < twins + j->sequences.count; s++) {
        d->cpu->cache_free(d->cpu, s->cache);
        d->cpu->cache_free(d->cpu, (kv_cache *)s->context);
        d->cpu->cache_free(d->cpu, (kv_cache *)s->prefix);
    }
    free(twins);
    return status;
}

/* ---- Any op ---------------------------------------------------------------------------------- */

static utter_status compute(device *d, const op_job *j)
{
    const op_kind kind = j->op->op;
    if ((kind == OP_ATTENTION || kind == OP_STORE_KV) && j->op->attention.keys != KEYS_OF_ROWS &&
        j->sequences.count)
        return attend_on_cpu(d, j);
    tensor op = *j->op;
    if (kind == OP_CONV || kind == OP_LSTM) {
        TRY(gpu_layer_on_cpu(d, &j->op->conv.layer, &op.conv.layer));
        op.reach.left += op.conv.layer.lead - j->op->conv.layer.lead;
        op.reach.right += op.conv.layer.lag - j->op->conv.layer.lag;
    }
    op_job on_cpu = *j;
    on_cpu.op = &op;
    return d->cpu->run(d->cpu, &on_cpu, 1, NULL);
}

static void download_rows(device *d, const view *v, int channels, span rows)
{
    if (rows.first >= rows.end) return;
    const size_t count = (rows.end - rows.first - 1) * v->stride + channels;
    gpu_download(d, view_row(v, rows.first), count * sizeof(float));
}

utter_status gpu_run_on_cpu(device *d, const op_job *j)
{
    const tensor *op = j->op;
    gpu_download(d, j->restore.from, j->restore.bytes);
    for (int i = 0; j->rows && i < OP_MAX_INPUTS; i++)
        if (op->in[i])
            download_rows(d, &j->in[i], op->in[i]->channels,
                          op->reach.whole ? (span){ 0, j->in[i].length } : gpu_readable(j, i));
    if (op->reach.recurrent && j->rows && j->first)
        download_rows(d, &j->out, op->channels, (span){ j->first - 1, j->first });

    TRY(compute(d, j));

    gpu_upload(d, view_row(&j->out, j->first), j->rows * j->out.stride * sizeof(float));
    for (int i = 0; i < OP_MAX_INPUTS; i++)
        gpu_upload(d, j->save[i].to, j->save[i].bytes);
    d->interface.ops_on_cpu |= 1u << op->op;
    return UTTER_OK;
}
