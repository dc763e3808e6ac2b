#include "nn/autoencoder.h"

/* Limits, several times the sizes of any published model. */
enum { MAX_BLOCKS = 8, MAX_HOP = 1 << 14, MAX_AUDIO_CHANNELS = 8 };

enum { UNITS = 3, UNIT_TAPS = 7 + 1 };

/* ---- Names ----------------------------------------------------------------------------------- */

typedef struct {
    const char *snake1, *conv1, *snake2, *conv2;
} unit_names;

static const unit_names HUB_UNIT = { "snake1", "conv1", "snake2", "conv2" };
static const unit_names DESCRIPT_UNIT = { "block.0", "block.1", "block.2", "block.3" };
static const unit_names TTS_CPP_UNIT = { "res.initial", "res.initial", "res.final", "res.final" };

/* The names of a numbered series of layers: their prefix, and the first layer's number. */
typedef struct {
    const char *stem;
    int first;
} numbered;

typedef struct half_names {
    half_kind kind;
    const char *first_conv;
    numbered block, unit;
    const unit_names *in_unit;
    const char *snake, *resample; /* within a block */
    /* If NULL, the last layers are numbered like further blocks. */
    const char *last_snake, *last_conv;
} half_names;

/* clang-format off */
static const half_names LAYOUTS[] = {
    /* transformers, diffusers and acestep.cpp */
    { HALF_ENCODER, "encoder.conv1", { "encoder.block.", 0 }, { "res_unit", 1 }, &HUB_UNIT,
      "snake1", "conv1", "encoder.snake1", "encoder.conv2" },
    { HALF_DECODER, "decoder.conv1", { "decoder.block.", 0 }, { "res_unit", 1 }, &HUB_UNIT,
      "snake1", "conv_t1", "decoder.snake1", "decoder.conv2" },
    /* Descript */
    { HALF_ENCODER, "encoder.block.0", { "encoder.block.", 1 }, { "block.", 0 }, &DESCRIPT_UNIT,
      "block.3", "block.4", NULL, NULL },
    { HALF_DECODER, "decoder.model.0", { "decoder.model.", 1 }, { "block.", 2 }, &DESCRIPT_UNIT,
      "block.0", "block.1", NULL, NULL },
    /* TTS.cpp, under the root "audio_encoder." */
    { HALF_DECODER, "initial", { "decoder_block.", 1 }, { "residual_unit.", 0 }, &TTS_CPP_UNIT,
      "final", "final", "final", "final" },
};
/* clang-format on */

static name rooted(const autoencoder_half *h, const char *layer)
{
    return named("%s%s", h->root, layer);
}

static name block_name(const autoencoder_half *h, int block)
{
    return named("%s%s%d", h->root, h->names->block.stem, h->names->block.first + block);
}

static name in_block(const autoencoder_half *h, int block, const char *layer)
{
    return child(block_name(h, block), "%s", layer);
}

static name in_unit(const autoencoder_half *h, int block, int unit, const char *layer)
{
    const numbered u = h->names->unit;
    return child(block_name(h, block), "%s%d.%s", u.stem, u.first + unit, layer);
}

static name last_snake(const autoencoder_half *h)
{
    return h->names->last_snake ? rooted(h, h->names->last_snake) : block_name(h, h->blocks);
}

static name last_conv(const autoencoder_half *h)
{
    return h->names->last_conv ? rooted(h, h->names->last_conv) : block_name(h, h->blocks + 1);
}

/* ---- Finding a half -------------------------------------------------------------------------- */

/* A convolution's weight, for its shape; all zeros if the file lacks it. */
static weight kernel_of(const weight_file *file, name layer)
{
    const weight *w = conv_kernel(file, layer);
    return w && w->rank <= 3 ? weight_at_rank(file, w, 3) : (weight){ 0 };
}

/* Looks in two of the block's Snakes, so that one missing tensor is reported as missing. */
static bool block_has(const weight_file *file, const autoencoder_half *h, int block,
                      const char *parameter)
{
    const name own = in_block(h, block, h->names->snake);
    const name units = in_unit(h, block, 0, h->names->in_unit->snake1);
    return weights_find(file, child(own, "%s", parameter).text) ||
           weights_find(file, child(units, "%s", parameter).text);
}

static autoencoder_half measure_half(const weight_file *file, autoencoder_half h)
{
    h.variational = block_has(file, &h, 0, "beta");
    for (; h.blocks <= MAX_BLOCKS && block_has(file, &h, h.blocks, "alpha"); h.blocks++) {
        const weight resample = kernel_of(file, in_block(&h, h.blocks, h.names->resample));
        const double unit_width = (double)resample.shape[1];
        h.parameters += (double)resample.count + UNITS * UNIT_TAPS * unit_width * unit_width;
    }
    h.parameters += (double)kernel_of(file, rooted(&h, h.names->first_conv)).count;
    h.parameters += (double)kernel_of(file, last_conv(&h)).count;
    return h;
}

autoencoder_half autoencoder_find(const weight_file *file, half_kind kind)
{
    static const char *const roots[] = { "", "state_dict.", "model.", "audio_encoder.",
                                         "audio_encoder.model." };
    for (const half_names *names = LAYOUTS; names < LAYOUTS + COUNT_OF(LAYOUTS); names++) {
        for (size_t i = 0; names->kind == kind && i < COUNT_OF(roots); i++) {
            const autoencoder_half h = { names, .root = roots[i] };
            if (block_has(file, &h, 0, "alpha")) return measure_half(file, h);
        }
    }
    return (autoencoder_half){ 0 };
}

/* ---- The forward pass ------------------------------------------------------------------------ */

typedef struct {
    net *net;
    const autoencoder_half *half;
    int channels, hop, latent_width;
} builder;

static const tensor *snake(const builder *b, name layer, const tensor *x)
{
    if (b->half->variational) /* Without its beta, the layer would pass for one of DAC's. */
        net_find(b->net, child(layer, "beta"), 3, (int[]){ 1, x->channels, 1 });
    return nn_snake(b->net, layer, x);
}

static const tensor *residual_units(const builder *b, int block, const tensor *x)
{
    const autoencoder_half *h = b->half;
    const unit_names *names = h->names->in_unit;
    for (int unit = 0, dilation = 1; unit < UNITS; unit++, dilation *= 3) {
        const tensor *y = snake(b, in_unit(h, block, unit, names->snake1), x);
        y = nn_conv(b->net, in_unit(h, block, unit, names->conv1), y, x->channels,
                    .dilation = dilation);
        y = snake(b, in_unit(h, block, unit, names->snake2), y);
        x = nn_conv(b->net, in_unit(h, block, unit, names->conv2), y, x->channels, .add = x);
    }
    return x;
}

/* The kernel spans two strides. With an odd stride the maker's frames do not tile the audio. */
static const tensor *resample(builder *b, int block, const tensor *x)
{
    net *n = b->net;
    const half_names *names = b->half->names;
    const name layer = in_block(b->half, block, names->resample);
    const int64_t stride = kernel_of(n->file, layer).shape[2] / 2;
    if (stride % 2)
        graph_fail(n->graph, fail(UTTER_EUNSUPPORTED,
                                  "%s has an odd stride (%d, in %s), as the 16 kHz and 24 kHz DACs "
                                  "do, which utter cannot run; use the 44 kHz model",
                                  weights_path(n->file), (int)stride, layer.text));

    x = snake(b, in_block(b->half, block, names->snake), x);
    x = nn_conv(n, layer, x, ANY_WIDTH, .strided = true, .transposed = names->kind == HALF_DECODER);
    b->hop *= x->reach.up * x->reach.down;
    if (b->hop > MAX_HOP) net_refuse(n, "has over %d samples in a frame", MAX_HOP);
    return x;
}

/* The layer that touches the audio costs little, so it keeps every bit. */
static const tensor *audio_conv(net *n, name layer, const tensor *x, bool no_bias)
{
    const type_set usual = n->allowed;
    n->allowed = TYPE_BIT(TYPE_F32);
    x = nn_conv(n, layer, x, ANY_WIDTH, .no_bias = no_bias);
    n->allowed = usual;
    return x;
}

static const tensor *input_of(net *n, name first_conv)
{
    return op_input(n->graph, (int)kernel_of(n->file, first_conv).shape[1]);
}

static const tensor *encoder(builder *b)
{
    net *n = b->net;
    const autoencoder_half *h = b->half;
    const name first = rooted(h, h->names->first_conv);
    const tensor *x = input_of(n, first);
    b->channels = x->channels;

    x = audio_conv(n, first, x, false);
    for (int block = 0; block < h->blocks; block++)
        x = resample(b, block, residual_units(b, block, x));
    x = snake(b, last_snake(h), x);

    conv_weights last = net_read_conv(n, last_conv(h), x->channels, (conv_form){ 0 });
    if (h->variational && last.shape.outputs % 2) net_refuse(n, "has a mean without a spread");
    if (h->variational) last = conv_outputs(last, 0, last.shape.outputs / 2);
    b->latent_width = last.shape.outputs;
    return net_apply_conv(n, last, x, (conv_extras){ 0 });
}

static const tensor *decoder(builder *b)
{
    net *n = b->net;
    const autoencoder_half *h = b->half;
    const name first = rooted(h, h->names->first_conv);
    const tensor *x = input_of(n, first);
    b->latent_width = x->channels;

    x = nn_conv(n, first, x, ANY_WIDTH);
    const type_set usual = n->allowed;
    for (int block = 0; block < h->blocks; block++) {
        x = resample(b, block, x);
        n->allowed = net_split_stage(n, usual, named("blocks.%d", block));
        x = residual_units(b, block, x);
        n->allowed = usual;
    }
    x = audio_conv(n, last_conv(h), snake(b, last_snake(h), x), h->variational);
    b->channels = x->channels;
    return h->variational ? x : op_activate(n->graph, ACTIVATION(ACT_TANH), x);
}

utter_status autoencoder_load(autoencoder *a, net *n, const autoencoder_half *half)
{
    const half_kind kind = half->names->kind;
    TRY(net_begin(n, &a->graphs[kind]));
    if (half->blocks > MAX_BLOCKS) net_refuse(n, "has over %d blocks", MAX_BLOCKS);
    builder b = { n, half, .hop = 1 };
    graph_output(n->graph, kind == HALF_ENCODER ? encoder(&b) : decoder(&b));

    if (b.channels > MAX_AUDIO_CHANNELS)
        net_refuse(n, "has over %d channels of audio", MAX_AUDIO_CHANNELS);
    if (a->hop &&
        (a->hop != b.hop || a->channels != b.channels || a->latent_width != b.latent_width))
        net_refuse(n, "has an encoder and a decoder that do not belong together");
    a->channels = b.channels, a->hop = b.hop, a->latent_width = b.latent_width;
    return graph_status(n->graph);
}

void autoencoder_free(autoencoder *a)
{
    graph_free(a->graphs[HALF_ENCODER]);
    graph_free(a->graphs[HALF_DECODER]);
}
