#include "nn/net.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Far above any published model, and low enough that sizes and positions cannot overflow. */
enum { MAX_DIMENSION = 1 << 20, MAX_CONV_WIDTH = 1 << 15, MAX_DILATION = 1024 };

name named(const char *format, ...)
{
    name result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

name child(name parent, const char *format, ...)
{
    name last;
    va_list args;
    va_start(args, format);
    vsnprintf(last.text, sizeof last.text, format, args);
    va_end(args);
    return named("%s.%s", parent.text, last.text);
}

void net_finish(net *n)
{
    buffer_free(&n->values);
    buffer_free(&n->bias);
}

utter_status net_begin(net *n, graph **out)
{
    n->graph = *out = graph_new();
    return n->graph ? UTTER_OK : fail_memory();
}

bool net_has(const net *n, name tensor_name)
{
    return !graph_failed(n->graph) && weights_find(n->file, tensor_name.text);
}

void net_refuse(net *n, const char *reason, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    va_list args;
    va_start(args, reason);
    vsnprintf(text, sizeof text, reason, args);
    va_end(args);
    graph_fail(n->graph, fail(UTTER_EFORMAT, "%s %s; check that it is a model that utter supports",
                              weights_path(n->file), text));
}

const weight *net_find(net *n, name tensor_name, int rank, int *shape)
{
    const weight *w = weights_find(n->file, tensor_name.text);
    if (!w)
        net_refuse(n, "has no tensor %s", tensor_name.text);
    else if (w->type == WEIGHT_OTHER && w->stored_as)
        graph_fail(n->graph, fail(UTTER_EUNSUPPORTED,
                                  "%s stores %s as %s, a type that utter cannot read; use a file "
                                  "in F16, Q8_0, Q4_0 or a K type",
                                  weights_path(n->file), tensor_name.text, w->stored_as));
    else if (w->rank != rank)
        net_refuse(n, "has %d axes in %s, where %d are needed", w->rank, tensor_name.text, rank);
    for (int i = 0; w && i < rank && !graph_failed(n->graph); i++) {
        const int64_t size = w->shape[i];
        if (shape[i] ? size != shape[i] : size < 1 || size > MAX_DIMENSION)
            net_refuse(n, "has the wrong size, %d, on axis %d of %s", (int)size, i,
                       tensor_name.text);
        else
            shape[i] = (int)size;
    }
    if (n->found && !graph_failed(n->graph)) {
        const found_tensor found = { tensor_name, n->file, w, .type = WEIGHT_F32 };
        graph_fail(n->graph, buffer_append(n->found, &found, sizeof found));
    }
    return graph_failed(n->graph) ? NULL : w;
}

static found_tensor *last_found(const net *n)
{
    if (!n->found || graph_failed(n->graph)) return NULL;
    return (found_tensor *)(n->found->data + n->found->size) - 1;
}

void net_rename_found(net *n, name proper_name)
{
    found_tensor *found = last_found(n);
    if (found) found->name = proper_name;
}

static float *read_into(net *n, buffer *b, const weight *w)
{
    if (!w) return NULL;
    utter_status status = buffer_reserve(b, w->count * sizeof(float));
    if (status == UTTER_OK) status = weights_read(n->file, w, (float *)b->data);
    graph_fail(n->graph, status);
    return status == UTTER_OK ? (float *)b->data : NULL;
}

float *net_read(net *n, name tensor_name, int rank, int *shape)
{
    return read_into(n, &n->values, net_find(n, tensor_name, rank, shape));
}

const float *net_load(net *n, const float *values, size_t count)
{
    const float *loaded = NULL;
    if (values && n->backend)
        graph_fail(n->graph, n->backend->load_values(n->backend, values, count, &loaded));
    return loaded;
}

const float *net_load_vector(net *n, name tensor_name, int count)
{
    return net_load(n, net_read(n, tensor_name, 1, &(int){ count }), count);
}

/* A stride or dilation. GGUF must state it, since a lost key would otherwise change the sound. */
static int conv_step(net *n, const weight *w, const char *kind, int stated)
{
    if (!weights_is_gguf(n->file) || w->shape[2] == 1) return MAX(1, stated);
    const name key = named("%s.%s", w->name, kind);
    double step = 0;
    weights_number(n->file, key.text, &step);
    if (step >= 1 && step <= WEIGHT_MAX_STEP && step == floor(step)) return (int)step;
    net_refuse(n, "has no valid key %s", key.text);
    return 1;
}

conv_weights net_read_conv(net *n, name layer, int inputs, conv_form form)
{
    int dims[3] = { 0 };
    dims[form.transposed] = form.outputs;
    dims[!form.transposed] = inputs;
    const weight *w = net_find(n, child(layer, "weight"), 3, dims);
    if (!w) return (conv_weights){ 0 };

    conv_shape s = { inputs, dims[form.transposed], dims[2], .transposed = form.transposed };
    s.stride = conv_step(n, w, NET_KEY_STRIDE, w->stride);
    s.dilation = conv_step(n, w, NET_KEY_DILATION, w->dilation);
    found_tensor *found = last_found(n);
    if (found && s.taps > 1) found->stride = s.stride, found->dilation = s.dilation;

    if (s.outputs > MAX_CONV_WIDTH)
        net_refuse(n, "has more than %d channels in %s", MAX_CONV_WIDTH, layer.text);
    const bool bounded = s.taps <= CONV_MAX_TAPS && s.dilation <= MAX_DILATION;
    const int padding = !bounded ? 0 : s.transposed ? s.taps - s.stride : (s.taps - 1) * s.dilation;
    if (!bounded || padding < 0 || padding % 2 || (s.transposed ? s.dilation : s.stride) != 1)
        net_refuse(n, "has an unusual kernel (size %d, stride %d, dilation %d) in %s", s.taps,
                   s.stride, s.dilation, layer.text);
    s.pad_left = s.pad_right = padding / 2;

    conv_weights result = { s, read_into(n, &n->values, w), NULL };
    if (!form.no_bias)
        result.bias = read_into(n, &n->bias, net_find(n, child(layer, "bias"), 1, &s.outputs));
    return graph_failed(n->graph) ? (conv_weights){ 0 } : result;
}

conv_weights conv_outputs(conv_weights w, int first, int count)
{
    if (!w.weight) return w;
    w.shape.outputs = count;
    w.weight += (size_t)first * w.shape.inputs * w.shape.taps;
    if (w.bias) w.bias += first;
    return w;
}

const tensor *net_apply_conv(net *n, conv_weights w, const tensor *x, conv_extras extras)
{
    conv_layer layer = { .shape = w.shape };
    if (n->backend && !graph_failed(n->graph))
        graph_fail(n->graph,
                   n->backend->load_conv(n->backend, &layer, n->allowed, w.weight, w.bias));
    n->used |= TYPE_BIT(layer.type);
    return op_conv(n->graph, &layer, x, extras);
}

const tensor *nn_conv_with(net *n, name layer, const tensor *x, conv_call c)
{
    const conv_form form = { c.outputs, c.transposed, c.no_bias };
    return net_apply_conv(n, net_read_conv(n, layer, x->channels, form), x,
                          (conv_extras){ c.before, c.add, c.add_too, c.scale });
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
