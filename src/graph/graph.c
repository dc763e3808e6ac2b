#include "graph/graph.h"

#include <stdlib.h>

#include "base/buffer.h"

struct graph {
    buffer tensors, outputs; /* of pointers */
    first_failure failure;
    bool final;
};

static const op_reach ROW_BY_ROW = { .up = 1, .down = 1 };
static const op_reach WHOLE = { .up = 1, .down = 1, .whole = true };

/* The tensor that ops return after a failure. */
static const tensor NOTHING = { .owner = &NOTHING };

static tensor_list list_of(const buffer *b)
{
    return (tensor_list){ (const tensor *const *)b->data, (int)(b->size / sizeof(void *)) };
}

tensor_list graph_tensors(const graph *g)
{
    return list_of(&g->tensors);
}

tensor_list graph_outputs(const graph *g)
{
    return list_of(&g->outputs);
}

graph *graph_new(void)
{
    return calloc(1, sizeof(graph));
}

void graph_free(graph *g)
{
    if (!g) return;
    const tensor_list all = graph_tensors(g);
    for (int i = 0; i < all.count; i++)
        free((void *)all.items[i]);
    buffer_free(&g->tensors);
    buffer_free(&g->outputs);
    free(g);
}

void graph_fail(graph *g, utter_status status)
{
    keep_failure(&g->failure, status);
}

bool graph_failed(const graph *g)
{
    return g->failure.status != UTTER_OK;
}

utter_status graph_status(const graph *g)
{
    return kept_failure(&g->failure);
}

void graph_begin_final(graph *g)
{
    g->final = true;
}

/* Channel counts come from model files, so a mismatch is bad input and not our own mistake. */
static void expect(graph *g, bool fits, const char *op)
{
    if (!fits && !graph_failed(g))
        graph_fail(g, fail(UTTER_EFORMAT,
                           "the model's layers do not fit together at %s (op %d); check that its "
                           "files are of a supported model",
                           op, graph_tensors(g).count));
}

static const tensor *record(graph *g, tensor description)
{
    description.final = g->final;
    if (graph_failed(g)) return &NOTHING;
    tensor *t = malloc(sizeof *t);
    if (!t || buffer_append(&g->tensors, &t, sizeof(void *)) != UTTER_OK) {
        free(t);
        graph_fail(g, fail_memory());
        return &NOTHING;
    }
    *t = description;
    t->index = graph_tensors(g).count - 1;
    if (!t->owner) t->owner = t;
    if (!t->reach.up) t->reach = ROW_BY_ROW;
    if (t->in[0]) t->single = t->in[0]->single;
    return t;
}

const char *op_name(op_kind kind)
{
    static const char *const names[] = {
        [OP_EMBED] = "embed",
        [OP_CONV] = "conv",
        [OP_FRAME_CONV] = "frame_conv",
        [OP_DEPTHWISE] = "depthwise",
        [OP_LAYER_NORM] = "layer_norm",
        [OP_TIME_NORM] = "time_norm",
        [OP_ACTIVATE] = "activate",
        [OP_SNAKE] = "snake",
        [OP_ADD] = "add",
        [OP_MODULATE] = "modulate",
        [OP_CONCAT] = "concat",
        [OP_REARRANGE] = "rearrange",
        [OP_ARGMAX] = "argmax",
        [OP_LSTM] = "lstm",
        [OP_ROPE] = "rope",
        [OP_ATTENTION] = "attention",
        [OP_STORE_KV] = "store_kv",
    };
    return kind < COUNT_OF(names) && names[kind] ? names[kind] : "other";
}

op_reach conv_reach(const conv_shape *s)
{
    if (s->transposed)
        return (op_reach){ .up = s->stride,
                           .down = 1,
                           .left = (s->taps - 1 - s->pad_left) / s->stride,
                           .right = (s->stride - 1 + s->pad_left) / s->stride };
    const int span = (s->taps - 1) * s->dilation;
    return (op_reach){ .up = 1,
                       .down = s->stride,
                       .left = s->pad_left,
                       .right = span - s->pad_left,
                       .slack = s->pad_left + s->pad_right - span - 1 + s->stride,
                       .mirrored = s->mirrored };
}

op_reach reach_of(const tensor *t, int input)
{
    if (input == 0) return t->reach;
    return t->op == OP_FRAME_CONV ? (op_reach){ .up = t->hop, .down = 1 } : ROW_BY_ROW;
}

const tensor *op_input(graph *g, int channels)
{
    return record(g, (tensor){ .op = OP_INPUT, .channels = channels });
}

const tensor *op_input_row(graph *g, int channels)
{
    return record(g, (tensor){ .op = OP_INPUT, .channels = channels, .single = true });
}

void graph_output(graph *g, const tensor *x)
{
    expect(g, x->owner == x, "an output");
    if (!graph_failed(g)) graph_fail(g, buffer_append(&g->outputs, &x, sizeof(void *)));
}

const tensor *op_columns(graph *g, const tensor *x, int first, int count)
{
    expect(g, first >= 0 && count > 0 && first + count <= x->channels, "a split");
    return record(g, (tensor){ .op = OP_COLUMNS,
                               .channels = count,
                               .single = x->single,
                               .owner = x->owner,
                               .column = x->column + first });
}

const tensor *op_embed(graph *g, const embedding_layer *layer, const tensor *ids)
{
    expect(g, ids->channels == 1, "an embedding");
    return record(g, (tensor){ OP_EMBED, layer->channels, { ids }, .embedding = *layer });
}

/* Whether mirror padding reads only from the window itself, or from the first pad_left + 1 rows. */
static bool can_mirror(const conv_shape *s)
{
    return !s->transposed && 2 * s->pad_right <= (s->taps - 1) * s->dilation;
}

static bool can_fuse_activation(const conv_shape *s, const conv_extras *e)
{
    return s->taps == 1 && s->stride == 1 && !s->transposed && !e->add && !e->add_too &&
           e->scale == 0 && s->outputs % (activation_arity(e->then) * FUSED_UNIT) == 0;
}

const tensor *op_conv(graph *g, const conv_layer *layer, const tensor *x, conv_extras extras)
{
    /* A leaky ReLU is free while the input is converted; other activations need a pass of their
     * own. */
    const bool leaky = extras.before.kind == ACT_LEAKY && !extras.before.gated;
    if (!leaky && extras.before.kind != ACT_NONE) x = op_activate(g, extras.before, x);

    const int outputs = layer->shape.outputs;
    expect(g, x->channels == layer->shape.inputs, "a convolution");
    expect(g, !layer->shape.mirrored || can_mirror(&layer->shape), "a convolution");
    expect(g, !extras.add || extras.add->channels == outputs, "a residual");
    expect(g, !extras.add_too || extras.add_too->channels == outputs, "a residual");
    if (graph_failed(g)) return &NOTHING;
    op_reach reach = conv_reach(&layer->shape);
    reach.left += layer->lead;
    reach.right += layer->lag;
    const bool fuses = can_fuse_activation(&layer->shape, &extras);
    const activation fused = fuses ? extras.then : ACTIVATION(ACT_NONE);
    const tensor *y =
        record(g, (tensor){ OP_CONV,
                            outputs / activation_arity(fused),
                            { x, extras.add, extras.add_too },
                            reach,
                            .conv = { *layer, leaky ? extras.before.slope : 1,
                                      extras.scale != 0 ? extras.scale : 1, fused } });
    return fuses || extras.then.kind == ACT_NONE ? y : op_activate(g, extras.then, y);
}

const tensor *op_frame_conv(graph *g, const tensor *x, const tensor *weights, const tensor *bias,
                            int hop)
{
    const int outputs = bias->channels, per_tap = MAX(1, x->channels * outputs);
    const int taps = weights->channels / per_tap;
    expect(g,
           hop > 0 && x->channels % FRAME_PANEL == 0 && outputs % (2 * FRAME_PANEL) == 0 &&
               weights->channels == taps * per_tap && taps % 2 == 1 && taps <= CONV_MAX_TAPS,
           "a convolution by frames");
    const op_reach reach = { .up = 1, .down = 1, .left = taps / 2, .right = taps / 2 };
    return record(g, (tensor){ OP_FRAME_CONV, outputs, { x, weights, bias }, reach, .hop = hop });
}

const tensor *op_depthwise(graph *g, const depthwise_layer *layer, const tensor *x)
{
    expect(g, layer->taps % 2 == 1, "a depthwise convolution");
    const int side = layer->taps / 2 * layer->dilation;
    const op_reach reach = { .up = 1, .down = 1, .left = side, .right = side };
    return record(g, (tensor){ OP_DEPTHWISE, x->channels, { x }, reach, .depthwise = *layer });
}

const tensor *op_layer_norm(graph *g, const norm_layer *layer, const tensor *x)
{
    expect(g, layer->width > 0 && x->channels % layer->width == 0, "a norm");
    return record(g, (tensor){ OP_LAYER_NORM, x->channels, { x }, .norm = *layer });
}

static bool is_row_for(const tensor *row, const tensor *x)
{
    return !row || (row->single && row->channels == x->channels);
}

const tensor *op_time_norm(graph *g, const time_norm_layer *layer, const tensor *x,
                           const tensor *scale, const tensor *shift)
{
    expect(g, layer->width > 0 && x->channels % layer->width == 0, "a norm");
    expect(g, is_row_for(scale, x) && is_row_for(shift, x) && activation_arity(layer->then) == 1,
           "a norm");
    return record(
        g, (tensor){ OP_TIME_NORM, x->channels, { x, scale, shift }, WHOLE, .time_norm = *layer });
}

const tensor *op_activate(graph *g, activation f, const tensor *x)
{
    const int arity = activation_arity(f);
    expect(g, x->channels % arity == 0, "a gate");
    return record(g, (tensor){ OP_ACTIVATE, x->channels / arity, { x }, .activation = f });
}

const tensor *op_snake(graph *g, const snake_layer *layer, const tensor *x)
{
    return record(g, (tensor){ OP_SNAKE, x->channels, { x }, .snake = *layer });
}

const tensor *op_add(graph *g, const tensor *a, const tensor *b)
{
    expect(g, a->channels == b->channels, "a sum");
    return record(g, (tensor){ .op = OP_ADD, .channels = a->channels, .in = { a, b } });
}

const tensor *op_modulate(graph *g, const tensor *x, const tensor *scale, const tensor *shift)
{
    expect(g, scale->channels == x->channels && shift->channels == x->channels, "a scale");
    return record(
        g, (tensor){ .op = OP_MODULATE, .channels = x->channels, .in = { x, scale, shift } });
}

const tensor *op_concat(graph *g, const tensor *a, const tensor *b)
{
    const int channels = a->channels + b->channels;
    return record(g, (tensor){ .op = OP_CONCAT, .channels = channels, .in = { a, b } });
}

const tensor *op_rearrange(graph *g, row_order order, const tensor *x)
{
    op_reach reach = WHOLE;
    reach.up += order == ROWS_DOUBLED || order == ROWS_SPREAD;
    reach.slack = order == ROWS_LED_BY_MIRROR;
    return record(g, (tensor){ OP_REARRANGE, x->channels, { x }, reach, .order = order });
}

const tensor *op_argmax(graph *g, const tensor *x)
{
    return record(g, (tensor){ .op = OP_ARGMAX, .channels = 1, .in = { x } });
}

/* Each row holds the output and then the cell, so the state streams as any other history does. */
const tensor *op_lstm(graph *g, const conv_layer *recurrent, const tensor *gates)
{
    const conv_shape *s = &recurrent->shape;
    expect(g, s->taps == 1 && s->inputs % LSTM_UNIT == 0, "an LSTM");
    expect(g, s->outputs == 4 * s->inputs && gates->channels == s->outputs, "an LSTM");
    const op_reach reach = { .up = 1, .down = 1, .recurrent = true };
    const tensor *state = record(
        g, (tensor){
               OP_LSTM, 2 * s->inputs, { gates }, reach, .conv = { *recurrent, 1, .scale = 1 } });
    return op_columns(g, state, 0, s->inputs);
}

const tensor *op_rope_at(graph *g, const tensor *x, int head_dim, const tensor *rope,
                         const tensor *positions, float theta)
{
    expect(g, head_dim > 0 && x->channels % head_dim == 0, "RoPE");
    expect(g, rope->channels % 2 == 0 && rope->channels <= head_dim, "RoPE");
    return record(
        g,
        (tensor){
            OP_ROPE, x->channels, { x, rope, positions }, .head_dim = head_dim, .theta = theta });
}

const tensor *op_rope(graph *g, const tensor *x, int head_dim, const tensor *rope)
{
    return op_rope_at(g, x, head_dim, rope, NULL, 0);
}

static bool are_heads(const tensor *k, const tensor *v, int head_dim)
{
    return head_dim > 0 && head_dim <= MAX_HEAD_DIM && k->channels >= head_dim &&
           k->channels % head_dim == 0 && v->channels == k->channels;
}

const tensor *op_attention(graph *g, const attention_layer *layer, const tensor *q, const tensor *k,
                           const tensor *v)
{
    expect(g, are_heads(q, q, layer->head_dim), "attention");
    expect(g, !k || (are_heads(k, v, layer->head_dim) && q->channels % k->channels == 0),
           "attention");
    expect(g, layer->relative_window <= RELATIVE_MAX_WINDOW, "attention");
    expect(g, !layer->bias || (layer->keys == KEYS_OF_ROWS && k && k->channels == q->channels),
           "attention");
    return record(g,
                  (tensor){ OP_ATTENTION, q->channels, { q, k, v }, WHOLE, .attention = *layer });
}

void op_store_kv(graph *g, int slot, int head_dim, const tensor *k, const tensor *v)
{
    expect(g, are_heads(k, v, head_dim), "attention");
    const attention_layer layer = { head_dim, .keys = KEYS_IN_CACHE, .slot = slot };
    graph_output(g, record(g, (tensor){ OP_STORE_KV, 1, { k, v }, WHOLE, .attention = layer }));
}

/* Records the ops of `part` again, with `input`, if given, in place of its first tensor. */
static void record_again(graph *g, const graph *part, const tensor *input)
{
    const tensor_list all = graph_tensors(part), outputs = graph_outputs(part);
    const tensor **copies = calloc(all.count, sizeof(void *));
    if (!copies) {
        graph_fail(g, fail_memory());
        return;
    }
    for (int i = 0; i < all.count && !graph_failed(g); i++) {
        tensor t = *all.items[i];
        t.owner = copies[t.owner->index]; /* still NULL for the tensor's own index */
        for (int k = 0; k < OP_MAX_INPUTS; k++)
            if (t.in[k]) t.in[k] = copies[t.in[k]->index];
        g->final = t.final;
        copies[i] = i == 0 && input ? input : record(g, t);
    }
    for (int i = 0; i < outputs.count && !graph_failed(g); i++)
        graph_output(g, copies[outputs.items[i]->index]);
    free((void *)copies);
}

utter_status graph_chain(const graph *first, const graph *second, graph **out)
{
    graph *g = *out = graph_new();
    if (!g) return fail_memory();
    record_again(g, first, NULL);
    TRY(graph_status(g));
    const tensor *link = graph_outputs(g).items[0];
    expect(g, link->channels == graph_tensors(second).items[0]->channels, "a head");
    record_again(g, second, link);
    return graph_status(g);
}
