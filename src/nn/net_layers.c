/* The layers of net.h other than convolutions. */
#include <math.h>

#include "nn/net.h"

const tensor *nn_snake(net *n, name layer, const tensor *x)
{
    const int width = x->channels;
    const bool paired = net_has(n, child(layer, "beta"));
    float *alpha = net_read(n, child(layer, "alpha"), 3, (int[]){ 1, width, 1 });
    float *beta =
        net_read_second(n, child(layer, paired ? "beta" : "alpha"), 3, (int[]){ 1, width, 1 });
    for (int c = 0; alpha && beta && c < width; c++) {
        alpha[c] = (float)((paired ? expf(alpha[c]) : alpha[c]) / M_PI);
        beta[c] = 1 / ((paired ? expf(beta[c]) : beta[c]) + 1e-9f);
    }
    const snake_layer snake = { net_load(n, alpha, width), net_load(n, beta, width) };
    return op_snake(n->graph, &snake, x);
}

static conv_weights read_gates(net *n, name layer, const char *from, int index, int inputs)
{
    return net_read_linear(n, child(layer, "weight_%s_l%d", from, index),
                           child(layer, "bias_%s_l%d", from, index), ANY_WIDTH, inputs);
}

const tensor *nn_lstm(net *n, name layer, int index, const tensor *x)
{
    const tensor *gates =
        net_apply_conv(n, read_gates(n, layer, "ih", index, x->channels), x, (conv_extras){ 0 });
    const conv_layer recurrent =
        net_load_conv(n, read_gates(n, layer, "hh", index, MAX(1, gates->channels / 4)));
    return op_lstm(n->graph, &recurrent, gates);
}

const tensor *nn_depthwise(net *n, name layer, const tensor *x, int dilation)
{
    depthwise_layer d = { .bias = net_load_vector(n, child(layer, "bias"), x->channels),
                          .dilation = dilation };
    int dims[3] = { x->channels, 1, 0 };
    const float *by_channel = net_read(n, child(layer, "weight"), 3, dims);
    d.taps = dims[2];
    const size_t count = (size_t)x->channels * d.taps;
    if (by_channel) graph_fail(n->graph, buffer_reserve(&n->bias, count * sizeof(float)));
    if (by_channel && !graph_failed(n->graph)) {
        float *by_tap = (float *)n->bias.data;
        for (size_t i = 0; i < count; i++)
            by_tap[i % d.taps * x->channels + i / d.taps] = by_channel[i];
        d.weight = net_load(n, by_tap, count);
    }
    return op_depthwise(n->graph, &d, x);
}

const tensor *nn_layer_norm(net *n, name gain, name bias, const tensor *x, float epsilon)
{
    norm_layer layer = { net_load_vector(n, gain, x->channels), NULL, epsilon, x->channels, false };
    layer.bias = net_load_vector(n, bias, x->channels);
    return op_layer_norm(n->graph, &layer, x);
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
