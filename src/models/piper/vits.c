#include "models/piper/vits.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "nn/hifigan.h"
#include "nn/transformer.h"

enum { COUPLING_FLOWS = 4, WAVENET_LAYERS = 4, SEPARABLE_LAYERS = 3 };

/* A file can give one tensor any number of names, so its size does not bound the model. */
enum { MAX_ENCODER_LAYERS = 24 };

static const tensor *layer_norm(net *n, name layer, const tensor *x)
{
    return nn_layer_norm(n, child(layer, "gamma"), child(layer, "beta"), x, 1e-5f);
}

/* The speaker's vector [1][512], or NULL for a voice with one speaker. */
static const tensor *speaker_vector(net *n, vits *v)
{
    const tensor *id = op_input_row(n->graph, 1);
    v->speakers = 1;
    if (!net_has(n, named("emb_g.weight")) && !net_has(n, named("dec.cond.bias"))) return NULL;
    return nn_embed(n, named("emb_g.weight"), id, 1, &v->speakers);
}

/* A speaker's share of a layer: one row, and so in f32 at no cost. */
static const tensor *speaker_bias(net *n, name layer, const tensor *speaker)
{
    if (!speaker) return NULL;
    const type_set allowed = n->allowed;
    n->allowed = TYPE_BIT(TYPE_F32);
    const tensor *bias = nn_conv(n, layer, speaker, ANY_WIDTH);
    n->allowed = allowed;
    return bias;
}

/* ---- Text encoder ---------------------------------------------------------------------------- */

/* The exporter renames the table of one-speaker voices; it is whatever the ids index. */
static const tensor *embed_symbols(net *n, vits *v, const tensor *ids)
{
    const name proper = named("enc_p.emb.weight");
    const weight_node *gather = weights_consumer(n->file, "Gather", "input");
    const name table = gather ? named("%s", gather->inputs[0]) : proper;
    const weight *w = weights_find(n->file, table.text);
    const tensor *x = nn_embed(n, table, ids, w ? sqrtf((float)w->shape[1]) : 1, &v->symbols);
    net_rename_found(n, proper);
    return x;
}

static const transformer_names ATTENTION = {
    .layers = "enc_p.encoder.attn_layers",
    .q = "conv_q",
    .k = "conv_k",
    .v = "conv_v",
    .attention_out = "conv_o",
};

/* x + Attention(x), with relative positions whose tables tell the size of a head. */
static const tensor *self_attention(net *n, int layer, const tensor *x)
{
    int dims[3] = { 1, 0, 0 }; /* [1][2 * window + 1][head_dim] */
    const name keys = transformer_module(&ATTENTION, layer, "emb_rel_k"),
               values = transformer_module(&ATTENTION, layer, "emb_rel_v");
    const float *table = net_read(n, keys, 3, dims);
    const size_t count = (size_t)dims[1] * dims[2];
    relative_positions relative = { net_load(n, table, count), .window = dims[1] / 2 };
    relative.values = net_load(n, net_read(n, values, 3, dims), count);
    if (dims[1] % 2 == 0) net_refuse(n, "has an even number of rows in %s", keys.text);

    const transformer_shape shape = multi_head_shape(x->channels, dims[2]);
    const transformer_builder b = { n, &shape, &ATTENTION, n->allowed, .layer = layer };
    const tensor *heads = nn_self_attention(&b, x, .relative = relative);
    return nn_attention_out(&b, ATTENTION.attention_out, heads, x);
}

/* By either of two tensors, so that one missing is an error and not a shorter encoder. */
static bool has_encoder_layer(const net *n, int i)
{
    return net_has(n, named("enc_p.encoder.attn_layers.%d.conv_q.weight", i)) ||
           net_has(n, named("enc_p.encoder.ffn_layers.%d.conv_1.weight", i));
}

static const tensor *encoder_layer(net *n, int i, const tensor *x)
{
    const name ffn = named("enc_p.encoder.ffn_layers.%d", i);
    x = layer_norm(n, named("enc_p.encoder.norm_layers_1.%d", i), self_attention(n, i, x));

    const tensor *hidden = nn_conv(n, child(ffn, "conv_1"), x, ANY_WIDTH); /* [T][4H] */
    x = nn_conv(n, child(ffn, "conv_2"), hidden, x->channels, .before = LEAKY(0), .add = x);
    return layer_norm(n, named("enc_p.encoder.norm_layers_2.%d", i), x);
}

/* ---- Stochastic duration predictor ----------------------------------------------------------- */

/* The paper's dilated, depth-separable convolutions. */
static const tensor *separable_stack(net *n, name stack, const tensor *x)
{
    const activation gelu = ACTIVATION(ACT_GELU);
    for (int i = 0, dilation = 1; i < SEPARABLE_LAYERS; i++, dilation *= 3) {
        const tensor *y = nn_depthwise(n, child(stack, "convs_sep.%d", i), x, dilation);
        y = layer_norm(n, child(stack, "norms_1.%d", i), y);
        y = nn_conv(n, child(stack, "convs_1x1.%d", i), y, x->channels, .before = gelu);
        y = layer_norm(n, child(stack, "norms_2.%d", i), y);
        x = op_add(n->graph, x, op_activate(n->graph, gelu, y));
    }
    return x;
}

static void record_encoder(net *n, vits *v)
{
    const tensor *x = embed_symbols(n, v, op_input(n->graph, 1));
    for (int i = 0; i == 0 || has_encoder_layer(n, i); i++) {
        if (i == MAX_ENCODER_LAYERS) net_refuse(n, "has more than %d encoder layers", i);
        x = encoder_layer(n, i, x);
    }

    const tensor *prior = nn_conv(n, named("enc_p.proj"), x, ANY_WIDTH);
    if (prior->channels % 4) net_refuse(n, "has a prior that does not split into halves");
    v->latent_channels = prior->channels / 2;
    graph_output(n->graph, prior);

    if (net_has(n, named("dp.conv_1.weight")))
        net_refuse(n, "has the deterministic duration predictor, which Piper's voices do not use");
    const tensor *speaker = speaker_bias(n, named("dp.cond"), speaker_vector(n, v));
    x = separable_stack(n, named("dp.convs"),
                        nn_conv(n, named("dp.pre"), x, ANY_WIDTH, .add = speaker));
    x = nn_conv(n, named("dp.proj"), x, ANY_WIDTH);
    v->condition_channels = x->channels;
    graph_output(n->graph, x);
}

static void record_spline_flow(net *n, const vits *v, name root)
{
    const tensor *z0 = op_input(n->graph, 1);
    const tensor *condition = op_input(n->graph, v->condition_channels);
    const tensor *x = nn_conv(n, child(root, "pre"), z0, condition->channels, .add = condition);
    x = separable_stack(n, child(root, "convs"), x);
    graph_output(n->graph, nn_conv(n, child(root, "proj"), x, SPLINE_PARAMETERS));
}

/* exp(-logs), or NaN. The exporter folds logs into a nameless constant: the whole factor, or else
 * the exponent. */
static float exported_duration_scale(const net *n)
{
    const weight_node *sub = weights_consumer(n->file, "Sub", "dp.flows.0.m");
    const weight_node *mul = sub ? weights_consumer(n->file, "Mul", sub->output) : NULL;
    if (!mul) return NAN;
    const char *factor = mul->inputs[strcmp(mul->inputs[0], sub->output) == 0];
    const weight_node *exp = weights_producer(n->file, "Exp", factor);
    const weight_node *neg = exp ? weights_producer(n->file, "Neg", exp->inputs[0]) : NULL;
    const char *stored = neg ? neg->inputs[0] : exp ? exp->inputs[0] : factor;
    const weight *w = weights_find(n->file, stored);
    if (!w || w->count != 2) return NAN;

    float value[2] = { NAN };
    graph_fail(n->graph, weights_read(n->file, w, value));
    return exp ? expf(neg ? -value[0] : value[0]) : value[0];
}

/* The last step is (z - m) * exp(-logs). */
static void read_duration_affine(net *n, vits *v)
{
    const float *shift = net_read(n, named("dp.flows.0.m"), 2, (int[]){ 2, 1 });
    v->log_frames_shift = shift ? shift[0] : 0;

    double scale;
    if (!weights_number(n->file, VITS_KEY_DURATION_SCALE, &scale))
        scale = exported_duration_scale(n);
    if (fabs(scale) <= FLT_MAX)
        v->log_frames_scale = (float)scale;
    else
        net_refuse(n, "has no scale for its durations");
}

/* ---- Coupling flows and decoder -------------------------------------------------------------- */

static const tensor *wavenet(net *n, name layers, const tensor *h, const tensor *speaker)
{
    const int width = h->channels;
    const tensor *biases = speaker_bias(n, child(layers, "cond_layer"), speaker), *skip = NULL;
    for (int i = 0; i < WAVENET_LAYERS; i++) {
        const tensor *bias = biases ? op_columns(n->graph, biases, i * 2 * width, 2 * width) : NULL;
        const tensor *gates =
            nn_conv(n, child(layers, "in_layers.%d", i), h, 2 * width, .add = bias);
        const tensor *x = op_activate(n->graph, ACTIVATION(ACT_GATED_TANH), gates);

        /* The outputs are the residual and then the skip; the last layer has only the skip. */
        const int residuals = i < WAVENET_LAYERS - 1 ? width : 0;
        const conv_weights w = net_read_conv(n, child(layers, "res_skip_layers.%d", i), width,
                                             (conv_form){ .outputs = residuals + width });
        if (residuals)
            h = net_apply_conv(n, conv_outputs(w, 0, width), x, (conv_extras){ .add = h });
        skip =
            net_apply_conv(n, conv_outputs(w, residuals, width), x, (conv_extras){ .add = skip });
    }
    return skip;
}

/* Reverses the order of `count` runs of `size` values. */
static void reverse(float *values, size_t count, size_t size)
{
    for (size_t i = 0; i < count / 2; i++) {
        float *a = values + i * size, *b = values + (count - 1 - i) * size;
        for (size_t k = 0; k < size; k++) {
            const float swapped = a[k];
            a[k] = b[k];
            b[k] = swapped;
        }
    }
}

/* Returns b - post(wavenet(pre(a))). The minus goes into the weights, and so does the reversal of
 * the channels that the maker's code makes before each flow. */
static const tensor *coupling(net *n, name root, const tensor *a, const tensor *b, bool reversed,
                              const tensor *speaker)
{
    const conv_weights pre = net_read_conv(n, child(root, "pre"), a->channels, (conv_form){ 0 });
    for (int o = 0; reversed && o < pre.shape.outputs; o++)
        reverse(conv_outputs(pre, o, 1).weight, pre.shape.inputs, pre.shape.taps);
    const tensor *h = net_apply_conv(n, pre, a, (conv_extras){ 0 });

    h = wavenet(n, child(root, "enc"), h, speaker);

    const conv_weights post =
        net_read_conv(n, child(root, "post"), h->channels, (conv_form){ .outputs = b->channels });
    const size_t outputs = post.shape.outputs, row = (size_t)post.shape.inputs * post.shape.taps;
    for (size_t i = 0; i < outputs * row; i++)
        post.weight[i] = -post.weight[i];
    for (size_t o = 0; o < outputs; o++)
        post.bias[o] = -post.bias[o];
    if (reversed) {
        reverse(post.weight, outputs, row);
        reverse(post.bias, outputs, 1);
    }
    return net_apply_conv(n, post, h, (conv_extras){ .add = b });
}

/* An error in the flow moves the phase of all that follows. With int8 there, the published
 * voices keep under 32 dB, as they do with it in the layers between HiFi-GAN's blocks, so neither
 * stage tries it. */
const stage_types VITS_FLOW = { "flow", IN_Q16, .usual = IN_F32 | IN_Q16 },
                  VITS_DECODER = { "upsampling", IN_Q16 | IN_BF16, .usual = IN_F32 | IN_Q16 };

static void record_synthesis(net *n, vits *v)
{
    const int half = v->latent_channels / 2;
    const tensor *z = op_input(n->graph, v->latent_channels);
    const tensor *speaker = speaker_vector(n, v);
    const tensor *low = op_columns(n->graph, z, 0, half),
                 *high = op_columns(n->graph, z, half, half);

    n->allowed = net_stage(n, VITS_FLOW);
    for (int i = COUPLING_FLOWS - 1; i >= 0; i--) {
        const name root = named("flow.flows.%d", 2 * i);
        if (i % 2)
            low = coupling(n, root, high, low, true, speaker);
        else
            high = coupling(n, root, low, high, false, speaker);
    }

    n->allowed = net_stage(n, VITS_DECODER);
    z = op_concat(n->graph, low, high);
    const tensor *sound =
        nn_hifigan(n, named("dec"), z, speaker_bias(n, named("dec.cond"), speaker));
    graph_output(n->graph, sound);
    v->hop = 1;
    for (const tensor *t = sound; t && t != z; t = t->in[0])
        v->hop *= t->reach.up;
}

utter_status vits_load(vits *v, net *n)
{
    *v = (vits){ .backend = n->backend };
    n->allowed = IN_F32;
    n->steps_in_file = n->few_rows = true;
    TRY(net_begin(n, &v->encoder));
    record_encoder(n, v);
    read_duration_affine(n, v);
    TRY(graph_status(n->graph));

    for (int i = 0; i < VITS_SPLINE_FLOWS; i++) { /* flows.7, 5 and 3; the maker skips flows.1 */
        TRY(net_begin(n, &v->splines[i]));
        record_spline_flow(n, v, named("dp.flows.%d", 7 - 2 * i));
        TRY(graph_status(n->graph));
    }

    n->few_rows = false;
    TRY(net_begin(n, &v->synthesis));
    record_synthesis(n, v);
    return graph_status(n->graph);
}

void vits_free(vits *v)
{
    graph_free(v->encoder);
    for (int i = 0; i < VITS_SPLINE_FLOWS; i++)
        graph_free(v->splines[i]);
    graph_free(v->synthesis);
}
