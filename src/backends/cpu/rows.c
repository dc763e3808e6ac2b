/* The light ops, which are done a row at a time. */
#include <string.h>

#include "backends/cpu/ops.h"

enum { VALUES_PER_GRAIN = 4096 };

typedef struct {
    const kernels *kernels;
    const op_job *job;
    int chunks;
} row_op;

static void embed(const embedding_layer *layer, const float *id_bits, float *out)
{
    int32_t id;
    memcpy(&id, id_bits, sizeof id);
    if (id >= 0 && id < layer->entries)
        memcpy(out, layer->table + (size_t)id * layer->channels, layer->channels * sizeof *out);
    else
        memset(out, 0, layer->channels * sizeof *out);
}

static void depthwise(const kernels *k, const op_job *j, int64_t row, float *out)
{
    const depthwise_layer *layer = &j->op->depthwise;
    const size_t channels = j->op->channels;
    memcpy(out, layer->bias, channels * sizeof *out);
    for (int tap = 0; tap < layer->taps; tap++) {
        const int64_t from = row - j->op->reach.left + tap * layer->dilation;
        if (from >= 0 && from < j->in[0].length)
            k->multiply_add(out, view_row(&j->in[0], from), layer->weight + tap * channels,
                            channels);
    }
}

static void norm(const kernels *k, const tensor *op, const float *x, float *out)
{
    for (int c = 0; c < op->channels; c += op->norm.width)
        k->layer_norm(out + c, x + c, &op->norm);
}

static void apply_rope(const tensor *op, const float *x, const float *rope, float *restrict out)
{
    const int pairs = op->in[1]->channels / 2;
    const float *cosines = rope, *sines = rope + pairs;
    memcpy(out, x, op->channels * sizeof *out);
    for (int head = 0; head < op->channels; head += op->head_dim) {
        const float *a = x + head, *b = a + pairs;
        for (int i = 0; i < pairs; i++)
            out[head + i] = a[i] * cosines[i] - b[i] * sines[i];
        for (int i = 0; i < pairs; i++)
            out[head + pairs + i] = b[i] * cosines[i] + a[i] * sines[i];
    }
}

static void add(float *restrict out, const float *a, const float *b, int channels)
{
    for (int c = 0; c < channels; c++)
        out[c] = a[c] + b[c];
}

static void modulate(const kernels *k, const op_job *j, int64_t row, float *out)
{
    memcpy(out, view_row(&j->in[2], row), j->op->channels * sizeof *out);
    k->multiply_add(out, view_row(&j->in[0], row), view_row(&j->in[1], row), j->op->channels);
}

static void argmax(const kernels *k, const float *x, int channels, float *out)
{
    const int32_t id = k->argmax(x, channels);
    memcpy(out, &id, sizeof id);
}

static void concat(const op_job *j, int64_t row, float *out)
{
    for (int i = 0; i < 2; out += j->op->in[i++]->channels)
        memcpy(out, view_row(&j->in[i], row), j->op->in[i]->channels * sizeof *out);
}

static void rearrange(const op_job *j, int64_t row, float *out)
{
    const int64_t from = source_row(j->op->order, row, j->in[0].length);
    if (from >= 0 && from < j->in[0].length)
        memcpy(out, view_row(&j->in[0], from), j->op->channels * sizeof *out);
    else
        memset(out, 0, j->op->channels * sizeof *out);
}

static void run_task(void *context, int task, int thread)
{
    (void)thread;
    const row_op *o = context;
    const kernels *k = o->kernels;
    const op_job *j = o->job;
    const tensor *op = j->op;
    const int64_t first = j->first + chunk_start(j->rows, 1, o->chunks, task);
    const int64_t end = j->first + chunk_start(j->rows, 1, o->chunks, task + 1);

    if (op->op == OP_ACTIVATE && j->in[0].stride == j->out.stride) { /* The rows are contiguous. */
        k->activate(view_row(&j->out, first), view_row(&j->in[0], first),
                    (size_t)(end - first) * op->channels, op->activation);
        return;
    }
    for (int64_t row = first; row < end; row++) {
        float *out = view_row(&j->out, row);
        const float *x = op->op == OP_REARRANGE ? NULL : view_row(&j->in[0], row);
        switch (op->op) {
        case OP_EMBED: embed(&op->embedding, x, out); break;
        case OP_DEPTHWISE: depthwise(k, j, row, out); break;
        case OP_LAYER_NORM: norm(k, op, x, out); break;
        case OP_ACTIVATE: k->activate(out, x, op->channels, op->activation); break;
        case OP_SNAKE: k->snake(out, x, op->channels, &op->snake); break;
        case OP_MODULATE: modulate(k, j, row, out); break;
        case OP_ARGMAX: argmax(k, x, op->in[0]->channels, out); break;
        case OP_ADD: add(out, x, view_row(&j->in[1], row), op->channels); break;
        case OP_CONCAT: concat(j, row, out); break;
        case OP_REARRANGE: rearrange(j, row, out); break;
        case OP_ROPE: apply_rope(op, x, view_row(&j->in[1], row), out); break;
        case OP_INPUT:
        case OP_COLUMNS:
        case OP_CONV:
        case OP_FRAME_CONV:
        case OP_TIME_NORM:
        case OP_LSTM:
        case OP_ATTENTION:
        case OP_STORE_KV: break; /* Never here; listed so that a new op gives a warning. */
        }
    }
}

void cpu_row_op(cpu_backend *cpu, const op_job *j)
{
    const int channels = MAX(j->op->channels, j->op->in[0]->channels);
    const int64_t grains = (int64_t)j->rows * channels / VALUES_PER_GRAIN;
    row_op o = { &cpu->kernels, j, tasks_for_items(cpu->threads, j->rows, grains) };
    cpu_finish_job(cpu, j, o.chunks, run_task, &o);
}
