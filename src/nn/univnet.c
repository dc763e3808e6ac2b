/* Noise is raised to the sample rate in three blocks. In each, a small network reads the mel and
 * predicts, for every frame, the kernels of four gated convolutions. */
#include "nn/univnet.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCKS = 3, LAYERS = 4, PREDICTOR_LAYERS = 3, TAPS = 3, MAX_WIDTH = 64 };

#define SLOPE LEAKY(0.2f)

static const tensor *mirrored_conv(net *n, name layer, const tensor *x, int outputs,
                                   activation before)
{
    conv_weights w = net_read_conv(n, layer, x->channels, (conv_form){ .outputs = outputs });
    w.shape.mirrored = true;
    return net_apply_conv(n, w, x, (conv_extras){ .before = before });
}

static const tensor *predictor_features(net *n, name predictor, const tensor *mel)
{
    graph *g = n->graph;
    const tensor *p =
        op_activate(g, SLOPE, nn_conv(n, child(predictor, "input_conv.0"), mel, ANY_WIDTH));
    for (int i = 0; i < PREDICTOR_LAYERS; i++) {
        const name layer = child(predictor, "residual_convs.%d", i);
        const tensor *y = nn_conv(n, child(layer, "1"), p, p->channels);
        y = nn_conv(n, child(layer, "3"), y, p->channels, .before = SLOPE);
        p = op_add(g, p, op_activate(g, SLOPE, y));
    }
    return p;
}

/* The file orders a layer's kernel as [inputs][outputs][taps], and a bias as if it had one input
 * and one tap. The halves of the outputs change places, since our gate takes the tanh's first. */
static int stored_place(int place, int inputs, int outputs, int taps)
{
    const int line = place / FRAME_PANEL, input = line % inputs, tap = line / inputs % taps;
    const int output = line / inputs / taps * FRAME_PANEL + place % FRAME_PANEL;
    return (input * outputs + (output + outputs / 2) % outputs) * taps + tap;
}

/* Records the kernels or biases that one convolution predicts for each layer, in the order of
 * op_frame_conv(). */
static void predict(net *n, name layer, const tensor *p, conv_shape of, const tensor *out[LAYERS])
{
    const int count = of.inputs * of.outputs * of.taps;
    const conv_weights all =
        net_read_conv(n, layer, p->channels, (conv_form){ .outputs = LAYERS * count });
    const size_t size = (size_t)all.shape.inputs * all.shape.taps;
    conv_weights one = { all.shape, calloc(count * (size + 1) + 1, sizeof(float)), NULL };
    if (!one.weight) graph_fail(n->graph, fail_memory());
    one.shape.outputs = count;
    for (int l = 0; l < LAYERS; l++) {
        for (int place = 0; all.weight && one.weight && place < count; place++) {
            const int from = l * count + stored_place(place, of.inputs, of.outputs, of.taps);
            one.bias = one.weight + count * size;
            one.bias[place] = all.bias[from];
            memcpy(one.weight + place * size, all.weight + from * size, size * sizeof(float));
        }
        out[l] = net_apply_conv(n, one, p, (conv_extras){ 0 });
    }
    free(one.weight);
}

static const tensor *gated_layers(net *n, name block, const tensor *x, const tensor *mel, int hop)
{
    graph *g = n->graph;
    const int width = x->channels;
    const name predictor = child(block, "kernel_predictor");
    const tensor *p = predictor_features(n, predictor, mel), *kernels[LAYERS], *biases[LAYERS];
    predict(n, child(predictor, "kernel_conv"), p, (conv_shape){ width, 2 * width, .taps = TAPS },
            kernels);
    predict(n, child(predictor, "bias_conv"), p, (conv_shape){ 1, 2 * width, .taps = 1 }, biases);

    for (int l = 0, dilation = 1; l < LAYERS; l++, dilation *= 3) {
        const tensor *y = nn_conv(n, child(block, "conv_blocks.%d.1", l), x, width,
                                  .dilation = dilation, .before = SLOPE);
        y = op_frame_conv(g, op_activate(g, SLOPE, y), kernels[l], biases[l], hop);
        x = op_add(g, x, op_activate(g, ACTIVATION(ACT_GATED_TANH), y));
    }
    return x;
}

const tensor *nn_univnet(net *n, name prefix, const tensor *mel, const tensor *noise)
{
    const tensor *x =
        mirrored_conv(n, child(prefix, "conv_pre"), noise, ANY_WIDTH, ACTIVATION(ACT_NONE));
    if (x->channels % FRAME_PANEL || x->channels > MAX_WIDTH)
        net_refuse(n, "has %d channels, where UnivNet has a multiple of %d up to %d", x->channels,
                   FRAME_PANEL, MAX_WIDTH);
    int hop = 1;
    for (int i = 0; i < BLOCKS && !graph_failed(n->graph); i++) {
        const name block = child(prefix, "res_stack.%d", i);
        x = nn_conv(n, child(block, "convt_pre.1"), x, x->channels, .transposed = true,
                    .strided = true, .before = SLOPE);
        hop *= x->reach.up;
        x = gated_layers(n, block, x, mel, hop);
    }
    if (hop != UNIVNET_HOP)
        net_refuse(n, "has %d samples in a frame, and not %d", hop, UNIVNET_HOP);
    x = mirrored_conv(n, child(prefix, "conv_post.1"), x, 1, SLOPE);
    return op_activate(n->graph, ACTIVATION(ACT_TANH), x);
}
