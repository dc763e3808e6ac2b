/* The layers of net.h other than convolutions. */
#include <math.h>

#include "nn/net.h"

static snake_layer load_snake(net *n, name alpha_name, name beta_name, int width, bool logarithms)
{
    float *alpha = net_read(n, alpha_name, 3, (int[]){ 1, width, 1 });
    float *beta = net_read_second(n, beta_name, 3, (int[]){ 1, width, 1 });
    for (int c = 0; alpha && beta && c < width; c++) {
        alpha[c] = (float)((logarithms ? expf(alpha[c]) : alpha[c]) / M_PI);
        beta[c] = 1 / ((logarithms ? expf(beta[c]) : beta[c]) + 1e-9f);
    }
    const float *frequency = net_load(n, alpha, width);
    return (snake_layer){ frequency, net_load(n, beta, width) };
}

snake_layer net_load_snake(net *n, name alpha, int width)
{
    return load_snake(n, alpha, alpha, width, false);
}

const tensor *nn_snake(net *n, name layer, const tensor *x)
{
    const name alpha = child(layer, "alpha"), beta = child(layer, "beta");
    const bool paired = net_has(n, beta);
    const snake_layer snake = load_snake(n, alpha, paired ? beta : alpha, x->channels, paired);
    return op_snake(n->graph, &snake, x);
}

static conv_weights read_gates(net *n, name layer, const char *from, name ending, int inputs)
{
    return net_read_linear(n, child(layer, "weight_%s_%s", from, ending.text),
                           child(layer, "bias_%s_%s", from, ending.text), ANY_WIDTH, inputs);
}

static const tensor *lstm(net *n, name layer, name ending, const tensor *x)
{
    const tensor *gates =
        net_apply_conv(n, read_gates(n, layer, "ih", ending, x->channels), x, (conv_extras){ 0 });
    const conv_layer recurrent =
        net_load_conv(n, read_gates(n, layer, "hh", ending, MAX(1, gates->channels / 4)));
    return net_note_op(n, op_lstm(n->graph, &recurrent, gates));
}

const tensor *nn_lstm(net *n, name layer, int index, const tensor *x)
{
    return lstm(n, layer, named("l%d", index), x);
}

const tensor *nn_two_way_lstm(net *n, name layer, const tensor *x)
{
    graph *g = n->graph;
    const tensor *forward = nn_lstm(n, layer, 0, x);
    const tensor *backward = lstm(n, layer, named("l0_reverse"), op_rearrange(g, ROWS_REVERSED, x));
    return op_concat(g, forward, op_rearrange(g, ROWS_REVERSED, backward));
}

/* Loads [channels][taps] as [taps][channels]. `by_channel` must not lie in n->bias. */
static const float *load_by_tap(net *n, const float *by_channel, int channels, int taps,
                                bool flipped)
{
    const size_t count = (size_t)channels * taps;
    if (by_channel) graph_fail(n->graph, buffer_reserve(&n->bias, count * sizeof(float)));
    if (!by_channel || graph_failed(n->graph)) return NULL;
    float *by_tap = (float *)n->bias.data;
    for (size_t i = 0; i < count; i++)
        by_tap[(flipped ? taps - 1 - i % taps : i % taps) * channels + i / taps] = by_channel[i];
    return net_load(n, by_tap, count);
}

const tensor *nn_depthwise(net *n, name layer, const tensor *x, int dilation)
{
    depthwise_layer d = { .bias = net_load_vector(n, child(layer, "bias"), x->channels),
                          .dilation = dilation };
    int dims[3] = { x->channels, 1, 0 };
    const float *by_channel = net_read(n, child(layer, "weight"), 3, dims);
    d.taps = dims[2];
    d.weight = load_by_tap(n, by_channel, x->channels, d.taps, false);
    return op_depthwise(n->graph, &d, x);
}

/* A transposed convolution is an ordinary one, with its taps flipped, over rows that have zeros
 * between them. */
const tensor *nn_depthwise_doubling(net *n, name layer, const tensor *x)
{
    depthwise_layer d = { .bias = net_load_vector(n, child(layer, "bias"), x->channels),
                          .dilation = 1 };
    const conv_form form = { 1, .transposed = true, .no_bias = true };
    const conv_weights w = net_read_conv(n, layer, x->channels, form);
    d.taps = w.shape.taps;
    d.weight = load_by_tap(n, w.weight, x->channels, d.taps, true);
    return op_depthwise(n->graph, &d, op_rearrange(n->graph, ROWS_SPREAD, x));
}

const tensor *nn_layer_norm(net *n, name gain, name bias, const tensor *x, float epsilon)
{
    norm_layer layer = { net_load_vector(n, gain, x->channels), .epsilon = epsilon, x->channels };
    layer.bias = net_load_vector(n, bias, x->channels);
    return op_layer_norm(n->graph, &layer, x);
}

const tensor *nn_adaptive_norm(net *n, const tensor *x, const tensor *scale, const tensor *shift,
                               float epsilon)
{
    const int width = x->channels;
    graph_fail(n->graph, buffer_reserve(&n->values, width * sizeof(float)));
    float *ones = graph_failed(n->graph) ? NULL : (float *)n->values.data;
    for (int c = 0; ones && c < width; c++)
        ones[c] = 1;
    const norm_layer plain = { net_load(n, ones, width), NULL, epsilon, width, false };
    return op_modulate(n->graph, op_layer_norm(n->graph, &plain, x), scale, shift);
}

const tensor *nn_embed(net *n, name table, const tensor *ids, float scale, int *entries)
{
    int dims[2] = { 0 };
    float *values = net_read(n, table, 2, dims);
    const size_t count = (size_t)dims[0] * dims[1];
    for (size_t i = 0; values && i < count; i++)
        values[i] *= scale;
    *entries = dims[0];
    return op_embed(n->graph, &(embedding_layer){ net_load(n, values, count), dims[0], dims[1] },
                    ids);
}
