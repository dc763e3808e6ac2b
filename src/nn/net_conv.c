/* The convolutions of net.h. */
#include <math.h>

#include "nn/net.h"
#include "nn/trial.h"

/* Far above any published model, and low enough that sizes and positions cannot overflow. */
enum { MAX_CONV_WIDTH = 1 << 15, MAX_DILATION = 1024 };

/* A stride or dilation. A GGUF file must state the value, since a lost key would otherwise change
 * the sound. */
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

static void choose_steps(net *n, const weight *w, conv_form form, conv_shape *s)
{
    if (!n->steps_in_file) {
        s->stride = form.strided ? MAX(1, s->taps / 2) : 1;
        s->dilation = MAX(1, form.dilation);
        return;
    }
    s->stride = conv_step(n, w, NET_KEY_STRIDE, w->stride);
    s->dilation = conv_step(n, w, NET_KEY_DILATION, w->dilation);
    found_tensor *found = net_last_found(n);
    if (found && s->taps > 1) found->stride = s->stride, found->dilation = s->dilation;
}

/* Sets the pads. Returns false if no padding gives this form. */
static bool choose_padding(conv_form form, conv_shape *s)
{
    if (s->taps > CONV_MAX_TAPS || s->dilation > MAX_DILATION) return false;
    if (form.strided ? s->taps != 2 * s->stride : s->stride > 1 && !s->transposed) return false;
    const int padding = (s->taps - 1) * s->dilation + 1 - s->stride;
    if (padding < 0 || (s->transposed && s->dilation > 1)) return false;
    if (!form.causal) {
        s->pad_left = s->pad_right = padding / 2;
        return padding % 2 == 0;
    }
    s->mirrored = !s->transposed;
    s->pad_left = s->transposed ? 0 : padding;
    s->pad_right = s->transposed ? padding : s->stride - 1;
    return true;
}

/* The plain form, then a weight norm's two tensors under PyTorch's old and new names. */
typedef struct {
    const char *kernel, *lengths;
} spelling;

static const spelling SPELLINGS[] = {
    { "weight", NULL },
    { "weight_v", "weight_g" },
    { "parametrizations.weight.original1", "parametrizations.weight.original0" },
};

static const spelling *spelling_of(const weight_file *file, name layer)
{
    const spelling *s = &SPELLINGS[COUNT_OF(SPELLINGS) - 1];
    while (s > SPELLINGS && !weights_find(file, child(layer, "%s", s->kernel).text))
        s--;
    return s;
}

const weight *conv_kernel(const weight_file *file, name layer)
{
    return weights_find(file, child(layer, "%s", spelling_of(file, layer)->kernel).text);
}

void fold_length(float *slice, size_t count, float length)
{
    double squares[4] = { 0 };
    for (size_t i = 0; i < count; i++)
        squares[i % 4] += (double)slice[i] * slice[i];
    const double norm = sqrt(squares[0] + squares[1] + squares[2] + squares[3]);
    const float factor = norm > 0 ? (float)(length / norm) : 0;
    for (size_t i = 0; i < count; i++)
        slice[i] *= factor;
}

/* Each slice along the first axis has a length. n->found lists the direction and the lengths as one
 * tensor, unless they have 16 bits, which could not hold the folded weight exactly. */
static void fold_weight_norm(net *n, name layer, const char *lengths, const int dims[3],
                             float *kernel)
{
    const float *length =
        net_read_second(n, child(layer, "%s", lengths), 3, (int[]){ dims[0], 1, 1 });
    const size_t count = (size_t)dims[1] * dims[2];
    for (int slice = 0; length && slice < dims[0]; slice++)
        fold_length(kernel + slice * count, count, length[slice]);

    found_tensor *found = net_last_found(n);
    if (!found || found[-1].weight->type != WEIGHT_F32) return;
    found[-1].lengths = found->weight;
    buffer_set_size(n->found, n->found->size - sizeof *found);
    net_rename_found(n, child(layer, "weight"));
}

conv_weights net_read_conv(net *n, name layer, int inputs, conv_form form)
{
    const spelling *names = spelling_of(n->file, layer);
    int dims[3] = { 0 };
    dims[form.transposed] = form.outputs;
    dims[!form.transposed] = inputs;
    const weight *w = net_find(n, child(layer, "%s", names->kernel), 3, dims);
    if (!w) return (conv_weights){ 0 };

    conv_shape s = { inputs, dims[form.transposed], dims[2], .transposed = form.transposed };
    choose_steps(n, w, form, &s);
    if (s.outputs > MAX_CONV_WIDTH)
        net_refuse(n, "has more than %d channels in %s", MAX_CONV_WIDTH, layer.text);
    if (!choose_padding(form, &s))
        net_refuse(n, "has an unusual kernel (size %d, stride %d, dilation %d) in %s", s.taps,
                   s.stride, s.dilation, layer.text);

    conv_weights result = { s, net_read_found(n, w), NULL };
    if (names->lengths) fold_weight_norm(n, layer, names->lengths, dims, result.weight);
    if (!form.no_bias) result.bias = net_read_second(n, child(layer, "bias"), 1, &s.outputs);
    return graph_failed(n->graph) ? (conv_weights){ 0 } : result;
}

conv_weights net_read_linear(net *n, name matrix_name, name bias_name, int outputs, int inputs)
{
    int dims[2] = { outputs, inputs };
    float *values = net_read(n, matrix_name, 2, dims);
    float *bias = net_read_second(n, bias_name, 1, dims);
    if (dims[0] > MAX_CONV_WIDTH)
        net_refuse(n, "has more than %d channels in %s", MAX_CONV_WIDTH, matrix_name.text);
    const conv_shape shape = { inputs, dims[0], .taps = 1, .stride = 1, .dilation = 1 };
    return graph_failed(n->graph) ? (conv_weights){ 0 } : (conv_weights){ shape, values, bias };
}

conv_weights net_read_dense(net *n, name layer, int outputs, int inputs)
{
    return net_read_linear(n, child(layer, "weight"), child(layer, "bias"), outputs, inputs);
}

conv_weights conv_outputs(conv_weights w, int first, int count)
{
    if (!w.weight) return w;
    w.shape.outputs = count;
    w.weight += (size_t)first * w.shape.inputs * w.shape.taps;
    if (w.bias) w.bias += first;
    return w;
}

static utter_status load_weights(const void *data, net *n, type_set allowed, conv_layer *layer)
{
    const conv_weights *w = data;
    return n->backend->load_conv(n->backend, layer, allowed, w->weight, w->bias);
}

static bool copy_weights(void *data, trial *t)
{
    conv_weights *w = data;
    const size_t bias_bytes = w->shape.outputs * sizeof(float);
    w->weight = trial_copy(t, w->weight, bias_bytes * w->shape.inputs * w->shape.taps);
    return w->weight && (!w->bias || (w->bias = trial_copy(t, w->bias, bias_bytes)));
}

conv_layer net_load_conv(net *n, conv_weights w)
{
    return net_load_layer(n, w.shape,
                          (layer_source){ load_weights, &w, sizeof w, copy_weights, 0 });
}

const tensor *net_apply_conv(net *n, conv_weights w, const tensor *x, conv_extras extras)
{
    const conv_layer layer = net_load_conv(n, w);
    return net_note_op(n, op_conv(n->graph, &layer, x, extras));
}

/* A convolution that is as its file has it, so a trial reads it again and holds no copy. */
typedef struct {
    conv_weights read; /* with no arrays once they are gone */
    const weight_file *file;
    bool steps_in_file;
    name layer;
    conv_form form;
} stored_conv;

static bool forget_arrays(void *data, trial *t)
{
    (void)t;
    ((stored_conv *)data)->read.weight = NULL;
    return true;
}

static utter_status load_stored(const void *data, net *n, type_set allowed, conv_layer *layer)
{
    const stored_conv *c = data;
    if (c->read.weight) return load_weights(&c->read, n, allowed, layer);
    n->file = c->file;
    n->steps_in_file = c->steps_in_file;
    const conv_weights w = net_read_conv(n, c->layer, c->read.shape.inputs, c->form);
    TRY(graph_status(n->graph));
    return load_weights(&w, n, allowed, layer);
}

const tensor *nn_conv_with(net *n, name layer, const tensor *x, conv_call c)
{
    const conv_form form = { c.outputs, c.transposed, c.no_bias, c.dilation, c.strided, c.causal };
    const stored_conv stored = { net_read_conv(n, layer, x->channels, form), n->file,
                                 n->steps_in_file, layer, form };
    const layer_source source = { load_stored, &stored, sizeof stored, forget_arrays, 0 };
    const conv_layer loaded = net_load_layer(n, stored.read.shape, source);
    const conv_extras extras = { c.before, c.add, c.add_too, .scale = c.scale };
    return net_note_op(n, op_conv(n->graph, &loaded, x, extras));
}
