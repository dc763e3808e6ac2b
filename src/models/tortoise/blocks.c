#include "models/tortoise/blocks.h"

#include "nn/transformer.h"

enum {
    GROUPS = 32,
    BUCKETS = 32,
    BIAS_WINDOW = 50,
    BIAS_ROW = 2 * BIAS_WINDOW + 1,
    MOST_HEADS = 64
};

const tensor *group_norm(net *n, name layer, const tensor *x, activation_kind then,
                         const tensor *scale, const tensor *shift)
{
    const int width = x->channels;
    if (width % GROUPS || width <= 2 * GROUPS) /* The maker's code would choose fewer. */
        net_refuse(n, "has %d channels in %s, which do not suit %d groups", width, layer.text,
                   GROUPS);
    time_norm_layer l = { .epsilon = 1e-5f, .width = width / GROUPS, .then = ACTIVATION(then) };
    l.gain = net_load_vector(n, child(layer, "weight"), width);
    l.bias = net_load_vector(n, child(layer, "bias"), width);
    return op_time_norm(n->graph, &l, x, scale, shift);
}

/* The bucket of a key's position less the query's: exact up to 8, then logarithmic up to 64. */
static int bucket_of(int offset)
{
    static const int starts[BUCKETS / 2] = { 0, 1,  2,  3,  4,  5,  6,  7,
                                             8, 11, 14, 18, 23, 30, 39, BIAS_WINDOW };
    int bucket = BUCKETS / 2 - 1;
    while (starts[bucket] > MAX(offset, -offset))
        bucket--;
    return offset > 0 ? BUCKETS / 2 + bucket : bucket;
}

/* The maker adds sqrt(head_dim) times the table to scaled scores. Ours goes in before the scale. */
static const float *load_bias(net *n, name block, int width, int *heads)
{
    int dims[2] = { BUCKETS, 0 };
    const name converted = child(block, "relative_bias"); /* The maker's is too long for GGUF. */
    const name makers = child(block, "relative_pos_embeddings.relative_attention_bias.weight");
    const float *table = net_read(n, net_has(n, converted) ? converted : makers, 2, dims);
    net_rename_found(n, converted);
    if (dims[1] > MOST_HEADS) net_refuse(n, "has over %d heads in %s", MOST_HEADS, block.text);
    if (graph_failed(n->graph)) return NULL;
    *heads = dims[1];
    const int head_dim = width / *heads;
    float rows[MOST_HEADS * BIAS_ROW];
    for (int i = 0; i < *heads * BIAS_ROW; i++)
        rows[i] =
            (float)head_dim * table[bucket_of(i % BIAS_ROW - BIAS_WINDOW) * *heads + i / BIAS_ROW];
    return net_load(n, rows, (size_t)*heads * BIAS_ROW);
}

const tensor *attention_block(net *n, name block, const tensor *x, int heads)
{
    const int width = x->channels;
    const float *bias = heads == HEADS_OF_BIAS ? load_bias(n, block, width, &heads) : NULL;
    if (!heads || width % heads) net_refuse(n, "has heads that do not divide %s", block.text);
    if (!heads || graph_failed(n->graph)) return x;

    const transformer_shape shape = multi_head_shape(width, width / heads);
    const transformer_names names = { block.text, .attention_out = "proj_out", .qkv = "qkv",
                                      .interleaved = true, .unnumbered = true };
    const transformer_builder b = { n, &shape, &names, .key_types = n->allowed };
    const tensor *h = group_norm(n, child(block, "norm"), x, ACT_NONE, NULL, NULL);
    h = nn_self_attention(&b, h, .relative = { .bias = bias, .window = bias ? BIAS_WINDOW : 0 });
    return nn_attention_out(&b, names.attention_out, h, x);
}

const tensor *attention_blocks(net *n, const char *blocks, int first, const tensor *x, int heads)
{
    for (int i = first; i == first || net_has(n, named("%s.%d.qkv.bias", blocks, i)); i++)
        x = attention_block(n, named("%s.%d", blocks, i), x, heads);
    return x;
}
