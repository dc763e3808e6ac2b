#include "models/kokoro/albert.h"

#include <math.h>

enum { PASSES = 12, HEAD_DIM = 64 };
#define EPSILON 1e-12f

typedef struct {
    conv_layer query, key, value, mix, up, down;
    norm_layer after_attention, after_feeding;
} shared_layer;

static conv_layer load_linear(net *n, name layer, int outputs, int inputs)
{
    return net_load_conv(n, net_read_dense(n, layer, outputs, inputs));
}

static norm_layer load_norm(net *n, name layer, int width)
{
    return net_load_norm(n, child(layer, "weight"), child(layer, "bias"), width, EPSILON);
}

static const tensor *look_up(net *n, name table, const tensor *ids, int least)
{
    int entries;
    const tensor *x = nn_embed(n, child(table, "weight"), ids, 1, &entries);
    if (entries < least) net_refuse(n, "has too few rows in %s", table.text);
    return x;
}

static const tensor *embed(net *n, name root, albert_input in)
{
    graph *g = n->graph;
    const tensor *x = look_up(n, child(root, "word_embeddings"), in.ids, in.symbols);
    x = op_add(g, x, look_up(n, child(root, "token_type_embeddings"), in.type, 1));
    x = op_add(g, x, look_up(n, child(root, "position_embeddings"), in.positions, in.longest));
    const norm_layer norm = load_norm(n, child(root, "LayerNorm"), x->channels);
    return op_layer_norm(g, &norm, x);
}

static shared_layer load_layer(net *n, name root, int width)
{
    shared_layer l;
    l.query = load_linear(n, child(root, "attention.query"), width, width);
    l.key = load_linear(n, child(root, "attention.key"), width, width);
    l.value = load_linear(n, child(root, "attention.value"), width, width);
    l.mix = load_linear(n, child(root, "attention.dense"), width, width);
    l.after_attention = load_norm(n, child(root, "attention.LayerNorm"), width);
    l.up = load_linear(n, child(root, "ffn"), ANY_WIDTH, width);
    l.down = load_linear(n, child(root, "ffn_output"), width, l.up.shape.outputs);
    l.after_feeding = load_norm(n, child(root, "full_layer_layer_norm"), width);
    return l;
}

static const tensor *apply_layer(graph *g, const shared_layer *l, const tensor *x)
{
    const conv_extras plain = { 0 };
    const attention_layer heads = { HEAD_DIM, .scale = 1 / sqrtf(HEAD_DIM) };
    const tensor *q = op_conv(g, &l->query, x, plain);
    const tensor *k = op_conv(g, &l->key, x, plain);
    const tensor *y = op_attention(g, &heads, q, k, op_conv(g, &l->value, x, plain));
    x = op_layer_norm(g, &l->after_attention, op_conv(g, &l->mix, y, (conv_extras){ .add = x }));
    y = op_conv(g, &l->up, x, plain);
    y = op_conv(g, &l->down, y, (conv_extras){ ACTIVATION(ACT_GELU_TANH), .add = x });
    return op_layer_norm(g, &l->after_feeding, y);
}

const tensor *albert(net *n, name root, albert_input in)
{
    const tensor *x = embed(n, child(root, "embeddings"), in);
    const conv_layer widen =
        load_linear(n, child(root, "encoder.embedding_hidden_mapping_in"), ANY_WIDTH, x->channels);
    x = op_conv(n->graph, &widen, x, (conv_extras){ 0 });
    const shared_layer layer = load_layer(n, child(root, "layer"), x->channels);
    for (int pass = 0; pass < PASSES; pass++)
        x = apply_layer(n->graph, &layer, x);
    return x;
}
