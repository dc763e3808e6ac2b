#include "models/kokoro/styled.h"

#include <math.h>

#define EPSILON 1e-5f

typedef struct {
    const tensor *scale, *shift;
} modulation;

/* The maker scales by 1 + gamma; the 1 goes into the bias. */
static modulation modulation_for(net *n, name layer, const tensor *style, int width)
{
    const conv_weights w = net_read_dense(n, child(layer, "fc"), 2 * width, style->channels);
    for (int c = 0; w.bias && c < width; c++)
        w.bias[c] += 1;
    const type_set allowed = n->allowed;
    n->allowed = TYPE_BIT(TYPE_F32);
    const tensor *both = net_apply_conv(n, w, style, (conv_extras){ 0 });
    n->allowed = allowed;
    const tensor *scale = op_columns(n->graph, both, 0, width);
    return (modulation){ scale, op_columns(n->graph, both, width, width) };
}

static const float *load_ones(net *n, int count)
{
    graph_fail(n->graph, buffer_reserve(&n->values, count * sizeof(float)));
    if (graph_failed(n->graph)) return NULL;
    float *ones = (float *)n->values.data;
    for (int i = 0; i < count; i++)
        ones[i] = 1;
    return net_load(n, ones, count);
}

const tensor *styled_layer_norm(net *n, name layer, const tensor *x, const tensor *style)
{
    const modulation m = modulation_for(n, layer, style, x->channels);
    const norm_layer plain = { load_ones(n, x->channels), NULL, EPSILON, x->channels, false };
    return op_modulate(n->graph, op_layer_norm(n->graph, &plain, x), m.scale, m.shift);
}

/* AdaIN, and what `after` says. The published norms have no gain of their own, but a model that
 * is saved by the maker's classes has. */
static const tensor *instance_norm(net *n, name layer, const tensor *x, const tensor *style,
                                   time_norm_layer after)
{
    after.epsilon = EPSILON;
    after.width = 1;
    if (net_has(n, child(layer, "norm.weight"))) {
        after.gain = net_load_vector(n, child(layer, "norm.weight"), x->channels);
        after.bias = net_load_vector(n, child(layer, "norm.bias"), x->channels);
    }
    const modulation m = modulation_for(n, layer, style, x->channels);
    return op_time_norm(n->graph, &after, x, m.scale, m.shift);
}

const tensor *styled_block(net *n, name layer, const tensor *x, const tensor *style)
{
    const time_norm_layer leaky = { .then = LEAKY(0.2f) };
    const bool doubles = conv_kernel(n->file, child(layer, "pool"));
    const tensor *y = instance_norm(n, child(layer, "norm1"), x, style, leaky);
    if (doubles) y = nn_depthwise_doubling(n, child(layer, "pool"), y);
    y = nn_conv(n, child(layer, "conv1"), y, ANY_WIDTH);
    y = instance_norm(n, child(layer, "norm2"), y, style, leaky);

    if (x->channels != y->channels)
        x = nn_conv(n, child(layer, "conv1x1"), x, y->channels, .no_bias = true);
    if (doubles) x = op_rearrange(n->graph, ROWS_DOUBLED, x);
    return nn_conv(n, child(layer, "conv2"), y, y->channels, .add = x, .scale = (float)M_SQRT1_2);
}

static const tensor *snake_norm(net *n, name layer, int half, int pair, const tensor *x,
                                const tensor *style)
{
    const snake_layer snake =
        net_load_snake(n, child(layer, "alpha%d.%d", half, pair), x->channels);
    return instance_norm(n, child(layer, "adain%d.%d", half, pair), x, style,
                         (time_norm_layer){ .snake = snake });
}

const tensor *styled_snake_block(net *n, name layer, const tensor *x, const tensor *style,
                                 const tensor *add, float scale)
{
    enum { PAIRS = 3 };
    for (int pair = 0; pair < PAIRS; pair++) {
        const bool is_last = pair == PAIRS - 1;
        const tensor *y = snake_norm(n, layer, 1, pair, x, style);
        y = nn_conv(n, child(layer, "convs1.%d", pair), y, x->channels, .dilation = 2 * pair + 1);
        y = snake_norm(n, layer, 2, pair, y, style);
        x = nn_conv(n, child(layer, "convs2.%d", pair), y, x->channels, .add = x,
                    .add_too = is_last ? add : NULL, .scale = is_last ? scale : 0);
    }
    return x;
}
