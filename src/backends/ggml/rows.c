/* The light ops. */
#include <math.h>
#include <string.h>

#include "backends/ggml/plan.h"

/* ---- Activations ----------------------------------------------------------------------------- */

/* ggml's CPU device looks its own GELU up in an fp16 table, so this spells out the formula. */
static node *gelu_tanh(builder *b, node *x)
{
    if (b->device->is_gpu) return GGML(gelu, x);
    const float linear = 2 * sqrtf(2 / (float)M_PI), cubic = 0.044715f * linear;
    node *inner = GGML(mul, GGML(scale_bias, GGML(sqr, x), cubic, linear), x);
    return GGML(mul, GGML(sigmoid, inner), x);
}

static node *ungated(builder *b, activation f, node *x)
{
    if (f.kind == ACT_NONE) return x;
    x = gpu_dense(b, x);
    switch (f.kind) {
    case ACT_LEAKY: return GGML(leaky_relu, x, f.slope, false);
    case ACT_ELU: return GGML(elu, x);
    case ACT_GELU: return GGML(gelu_erf, x);
    case ACT_GELU_TANH: return gelu_tanh(b, x);
    case ACT_SILU: return GGML(silu, x);
    default: return GGML(tanh, x);
    }
}

node *gpu_activate(builder *b, activation f, node *x)
{
    if (activation_arity(f) == 1) return ungated(b, f, x);
    if (f.kind == ACT_SILU) return GGML(swiglu, gpu_dense(b, x));
    const int64_t half = x->ne[0] / 2;
    node *gate = gpu_columns(b, x, half, half);
    if (f.kind == ACT_GATED_TANH) gate = GGML(sigmoid, gpu_dense(b, gate));
    return GGML(mul, ungated(b, f, gpu_columns(b, x, 0, half)), gate);
}

static node *transposed(builder *b, node *x)
{
    return GGML(cont, GGML(transpose, x));
}

/* Devices fuse these five nodes into one, but only with a row for each channel. */
static node *snake(builder *b, const snake_layer *layer, node *x)
{
    const int channels = (int)x->ne[0];
    const float *frequency = layer->frequency;
    if (b->status == UTTER_OK) b->status = gpu_times_pi(b->device, layer->frequency, &frequency);
    x = transposed(b, x);
    node *wave = GGML(sqr, GGML(sin, GGML(mul, x, gpu_values(b, frequency, 1, channels))));
    return transposed(b, GGML(add, GGML(mul, wave, gpu_values(b, layer->gain, 1, channels)), x));
}

/* ---- Norms ----------------------------------------------------------------------------------- */

static node *reshaped(builder *b, node *x, int64_t width)
{
    return x->ne[0] == width ? x : GGML(reshape_2d, x, width, ggml_nelements(x) / width);
}

static node *gain_and_bias(builder *b, node *x, const float *gain, const float *bias)
{
    if (gain) x = GGML(mul, x, gpu_values(b, gain, x->ne[0], 1));
    return bias ? GGML(add, x, gpu_values(b, bias, x->ne[0], 1)) : x;
}

static node *layer_norm(builder *b, const norm_layer *layer, node *x)
{
    node *runs = reshaped(b, gpu_dense(b, x), layer->width);
    runs = layer->rms ? GGML(rms_norm, runs, layer->epsilon) : GGML(norm, runs, layer->epsilon);
    return reshaped(b, gain_and_bias(b, runs, layer->gain, layer->bias), x->ne[0]);
}

/* GPUs sum plain squares, so the mean is taken out first: a large mean would leave no digits. */
static node *time_norm(builder *b, const op_job *j, node *x)
{
    const time_norm_layer *layer = &j->op->time_norm;
    node *groups = reshaped(b, transposed(b, x), (int64_t)j->rows * layer->width);
    groups = GGML(norm, GGML(sub, groups, GGML(mean, groups)), layer->epsilon);
    node *y = transposed(b, reshaped(b, groups, j->rows));
    y = gain_and_bias(b, y, layer->gain, layer->bias);
    if (j->op->in[1]) y = GGML(mul, y, gpu_input(b, j, 1));
    if (j->op->in[2]) y = GGML(add, y, gpu_input(b, j, 2));
    y = ungated(b, layer->then, y);
    return layer->snake.gain ? snake(b, &layer->snake, y) : y;
}

/* ---- Embeddings ------------------------------------------------------------------------------ */

enum { ID_STRIDE, ID_LIMIT };

/* ggml would read past its table, so the host checks the ids. One feed holds safe row numbers, and
 * another a 1 for each id in range. */
static void fill_ids(device *d, const feed *f, void *values)
{
    const int64_t count = f->width * f->rows, stride = f->facts[ID_STRIDE];
    gpu_download(d, f->host, ((count - 1) * stride + 1) * sizeof(int32_t));
    for (int64_t i = 0; i < count; i++) {
        int32_t id;
        memcpy(&id, (const float *)f->host + i * stride, sizeof id);
        const bool inside = id >= 0 && id < f->facts[ID_LIMIT];
        if (f->type == GGML_TYPE_I32)
            ((int32_t *)values)[i] = inside ? id : 0;
        else
            ((float *)values)[i] = inside;
    }
}

static node *embed(builder *b, const op_job *j)
{
    const embedding_layer *layer = &j->op->embedding;
    const void *first = view_row(&j->in[0], j->first);
    const int64_t stride = (int64_t)j->in[0].stride;
    const feed ids = { fill_ids, first, { stride, layer->entries },
                       j->rows,  1,     .type = GGML_TYPE_I32 };
    const feed inside = { fill_ids, first,   { stride, layer->entries },
                          1,        j->rows, .type = GGML_TYPE_F32 };
    node *table = gpu_values(b, layer->table, layer->channels, layer->entries);
    return GGML(mul, GGML(get_rows, table, gpu_feed(b, ids)), gpu_feed(b, inside));
}

/* ---- RoPE ------------------------------------------------------------------------------------ */

/* Some channels of each head, as [count, heads, rows]. With the rows in a fourth dimension, CUDA
 * would launch a join for each. */
static node *of_heads(builder *b, node *x, int head_dim, int first, int count)
{
    return GGML(view_3d, x, count, x->ne[0] / head_dim, x->ne[1], head_dim * sizeof(float),
                x->nb[1], first * sizeof(float));
}

static node *rope_by_table(builder *b, int head_dim, node *x, node *rope)
{
    const int rope_dim = (int)rope->ne[0], count = rope_dim / 2;
    node *by_cosine =
        GGML(mul, of_heads(b, x, head_dim, 0, rope_dim), of_heads(b, rope, rope_dim, 0, count));
    node *by_sine =
        GGML(mul, of_heads(b, x, head_dim, 0, rope_dim), of_heads(b, rope, rope_dim, count, count));
    node *first =
        GGML(sub, gpu_columns(b, by_cosine, 0, count), gpu_columns(b, by_sine, count, count));
    node *second =
        GGML(add, gpu_columns(b, by_cosine, count, count), gpu_columns(b, by_sine, 0, count));
    node *y = GGML(concat, first, second, 0);
    if (rope_dim < head_dim)
        y = GGML(concat, y, of_heads(b, x, head_dim, rope_dim, head_dim - rope_dim), 0);
    return GGML(reshape_2d, y, x->ne[0], x->ne[1]);
}

static node *rope_by_position(builder *b, const op_job *j, node *x)
{
    const tensor *op = j->op;
    const feed positions = {
        .host = view_row(&j->in[2], j->first), .width = j->rows, .rows = 1, .type = GGML_TYPE_I32
    };
    node *heads = of_heads(b, gpu_aligned(b, x), op->head_dim, 0, op->head_dim);
    node *y = GGML(rope_ext, heads, gpu_feed(b, positions), NULL, op->in[1]->channels,
                   GGML_ROPE_TYPE_NEOX, 0, op->theta, 1, 0, 1, 0, 0);
    return GGML(reshape_2d, y, x->ne[0], x->ne[1]);
}

/* Whether the next job rotates the channels just before this job's in the same way, as queries
 * follow keys. */
static bool has_rope_partner(const builder *b, const op_job *j)
{
    if (b->job + 1 == b->plan->jobs) return false;
    const tensor *op = j->op, *next = j[1].op;
    return next->op == OP_ROPE && next->head_dim == op->head_dim && next->in[1] == op->in[1] &&
           next->in[2] == op->in[2] && j[1].first == j->first && j[1].rows == j->rows &&
           next->in[0]->owner == op->in[0]->owner && gpu_maker(b, op->in[0]) >= 0 &&
           next->in[0]->column + next->channels == op->in[0]->column;
}

/* ggml works its angles out less exactly than the table, so f32 keeps to the table. */
static node *rope(builder *b, const op_job *j, node *x)
{
    const tensor *op = j->op;
    const bool has_positions = op->in[2] && op->in[2]->op == OP_INPUT && !op->in[2]->single &&
                               !gpu_place_of(b->device, j->in[2].data).buffer;
    if (b->exact || !has_positions || op->head_dim % 2)
        return rope_by_table(b, op->head_dim, x, gpu_input(b, j, 1));

    node *joint = b->joint_rope;
    b->joint_rope = NULL;
    if (joint) return gpu_columns(b, joint, 0, op->channels);
    if (!has_rope_partner(b, j)) return rope_by_position(b, j, x);
    const int before = j[1].op->channels;
    node *rows =
        gpu_rows(b, b->windows[gpu_maker(b, op->in[0])], j->first - j->in[0].first, j->rows);
    b->joint_rope = rope_by_position(
        b, j, gpu_columns(b, rows, op->in[0]->column - before, before + op->channels));
    return gpu_columns(b, b->joint_rope, before, op->channels);
}

/* ---- The rest -------------------------------------------------------------------------------- */

static node *concat(builder *b, node *left, node *right)
{
    if (right->ne[1] < left->ne[1])
        right = GGML(repeat_4d, gpu_dense(b, right), right->ne[0], left->ne[1], 1, 1);
    return GGML(concat, left, right, 0);
}

enum { ROW_ORDER, INPUT_ROWS };

/* A row of zeros follows the input's. */
static void fill_sources(device *d, const feed *f, void *values)
{
    (void)d;
    const int64_t count = f->facts[INPUT_ROWS];
    for (int64_t i = 0; i < f->width; i++) {
        const int64_t row = source_row((row_order)f->facts[ROW_ORDER], i, count);
        ((int32_t *)values)[i] = (int32_t)(row >= 0 && row < count ? row : count);
    }
}

static node *rearrange(builder *b, const op_job *j)
{
    const int64_t count = j->in[0].length;
    const feed sources = { fill_sources,          .facts = { j->op->order, count },
                           .width = j->rows,      .rows = 1,
                           .type = GGML_TYPE_I32, .constant = true };
    node *x = gpu_stack(b, count ? gpu_input_rows(b, j, 0, (span){ 0, count }) : NULL,
                        gpu_zeros(b, j->op->channels, 1, 1));
    return GGML(get_rows, x, gpu_feed(b, sources));
}

node *gpu_row_op(builder *b, const op_job *j)
{
    const tensor *op = j->op;
    if (op->op == OP_EMBED) return embed(b, j);
    if (op->op == OP_REARRANGE) return rearrange(b, j);
    node *x = gpu_input(b, j, 0);
    switch (op->op) {
    case OP_LAYER_NORM: return layer_norm(b, &op->norm, x);
    case OP_TIME_NORM: return time_norm(b, j, x);
    case OP_ACTIVATE: return gpu_activate(b, op->activation, x);
    case OP_SNAKE: return snake(b, &op->snake, x);
    case OP_MODULATE: return GGML(add, GGML(mul, x, gpu_input(b, j, 1)), gpu_input(b, j, 2));
    case OP_CONCAT: return concat(b, x, gpu_input(b, j, 1));
    case OP_ROPE: return rope(b, j, x);
    default: return GGML(add, x, gpu_input(b, j, 1)); /* gpu_supports() leaves only OP_ADD. */
    }
}
