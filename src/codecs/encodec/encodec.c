/* EnCodec (Défossez et al. 2022), with the sizes of the 24 kHz model:
 *
 *   audio ─ conv ─ 4 x (residual block, strided conv) ─ LSTM ─ conv ─▶ latents [T][128]
 *   latents ─ residual quantiser ─▶ codes [T][2 to 32] ─ sum of their entries ─▶ latents
 *   latents ─ conv ─ LSTM ─ 4 x (transposed conv, residual block) ─ conv ─▶ audio [320 T][1]
 *
 * The strides are 2, 4, 5 and 8, and each doubles the channels, from 32. Every convolution is
 * causal. Layers are numbered as in the maker's lists, where each ELU has a number too. */
#include "codecs/encodec/encodec.h"

#include <stdlib.h>
#include <string.h>

#include "family/catalogue.h"
#include "family/codec_decoder.h"
#include "family/config.h"
#include "family/open.h"
#include "nn/codec_precision.h"
#include "nn/rvq.h"

#define SHORT_NAME "encodec"

static const char *const PARTS[] = { "model", "config", NULL };

static const release RELEASES[] = {
    { SHORT_NAME, "facebook/encodec_24khz", NULL, .bytes = 93000000 }, { 0 }
};
static const catalogue CATALOGUE = { "", RELEASES };

enum { BANDWIDTH };
static const utter_setting SETTINGS[] = {
    { "bandwidth", NUMBER(1.5, 24),
      DEFAULT(6, "kbit/s: 1.5, 3, 6, 12 or 24; if not given, all codes are decoded") },
    { 0 },
};

/* ---- config.json ----------------------------------------------------------------------------- */

/* The tensors tell every size, so the file is only checked. */

enum { ENCODEC_RATE = 24000 };

#define REMEDY "use the 24 kHz model, facebook/encodec_24khz"

/* The refusal of EnCodec's other models. */
static utter_status refuse_rate(const char *path, double rate)
{
    return fail(UTTER_EUNSUPPORTED,
                "%s is of EnCodec's %g kHz model, which utter cannot run; " REMEDY, path,
                rate / 1000);
}

static utter_status refuse_key(const char *path, const char *key)
{
    return fail(UTTER_EUNSUPPORTED, "%s has a \"%s\" that utter's EnCodec cannot run; " REMEDY,
                path, key);
}

/* The 24 kHz model's values, which are also the defaults. */
static const config_fixed FIXED[] = {
    { "model_type", .word = "encodec" },     { "sampling_rate", .number = ENCODEC_RATE },
    { "audio_channels", .number = 1 },       { "norm_type", .word = "weight_norm" },
    { "use_causal_conv", .number = true },   { "pad_mode", .word = "reflect" },
    { "trim_right_ratio", .number = 1 },     { "num_residual_layers", .number = 1 },
    { "use_conv_shortcut", .number = true }, { "normalize", .number = false },
    { "chunk_length_s", .number = NAN },     { 0 },
};
static const config_table TABLE = { .refuse = refuse_key, FIXED };

static utter_status check_config(void *config, json_t *root, const char *path)
{
    if (!json_is_object(root))
        return fail(UTTER_EFORMAT, "%s is not a model's settings; check the path", path);
    const double rate = config_number(root, "sampling_rate", ENCODEC_RATE);
    const bool is_encodec = strcmp(config_string(root, "model_type", "encodec"), "encodec") == 0;
    if (is_encodec && rate > 0 && rate != ENCODEC_RATE) return refuse_rate(path, rate);
    return config_read_json(&TABLE, config, root, path);
}

/* ---- The model ------------------------------------------------------------------------------- */

/* Starts zeroed. */
typedef struct {
    codec shared;   /* first, so that the two pointers convert */
    graph *encoder; /* [samples][1] -> [frames][latent_width] */
    graph *decoder; /* and back */
    rvq quantiser;
} encodec;

enum { MAX_STAGES = 8, MAX_HOP = 4096, MAX_LSTM_LAYERS = 8 };

#define ELU ACTIVATION(ACT_ELU)

/* ---- Names ----------------------------------------------------------------------------------- */

typedef struct {
    const char *list, *conv, *transposed, *levels, *codebook;
} layout;

static const layout LAYOUTS[] = {
    { "layers", "conv", "conv", "layers", "codebook" },                  /* transformers' */
    { "model", "conv.conv", "convtr.convtr", "vq.layers", "_codebook" }, /* the maker's */
};

static name layer(const layout *l, const char *half, int index)
{
    return named("%s.%s.%d", half, l->list, index);
}

static name conv(const layout *l, name parent)
{
    return child(parent, "%s", l->conv);
}

static name codebook(const layout *l, int level)
{
    return named("quantizer.%s.%d.%s.embed", l->levels, level, l->codebook);
}

static const layout *layout_of(const weight_file *file)
{
    for (const layout *l = LAYOUTS; l < LAYOUTS + COUNT_OF(LAYOUTS); l++)
        if (conv_kernel(file, conv(l, child(layer(l, "encoder", 1), "block.1")))) return l;
    return NULL;
}

/* Other codecs have this encoder too, but not this quantiser. */
static bool recognises(const weight_file *file)
{
    const layout *l = layout_of(file);
    return l && weights_find(file, codebook(l, 0).text);
}

/* ---- The networks ---------------------------------------------------------------------------- */

static const tensor *residual_block(net *n, const layout *l, name block, const tensor *x)
{
    const tensor *y =
        nn_conv(n, conv(l, child(block, "block.1")), x, ANY_WIDTH, .causal = true, .before = ELU);
    x = nn_conv(n, conv(l, child(block, "shortcut")), x, x->channels);
    return nn_conv(n, conv(l, child(block, "block.3")), y, x->channels, .before = ELU, .add = x);
}

static const tensor *lstm_block(net *n, name block, const tensor *x)
{
    const name lstm = child(block, "lstm");
    const tensor *y = nn_lstm(n, lstm, 0, x);
    for (int i = 1;
         net_has(n, child(lstm, "weight_ih_l%d", i)) || net_has(n, child(lstm, "weight_hh_l%d", i));
         i++) {
        if (i == MAX_LSTM_LAYERS)
            net_refuse(n, "has over %d layers in %s", MAX_LSTM_LAYERS, lstm.text);
        y = nn_lstm(n, lstm, i, y);
    }
    return op_add(n->graph, y, x);
}

static void record_encoder(net *n, const layout *l, int stages, const codec *c)
{
    const tensor *x = op_input(n->graph, 1);
    x = nn_conv(n, conv(l, layer(l, "encoder", 0)), x, ANY_WIDTH, .causal = true);
    int i = 1;
    for (int stage = 0; stage < stages; stage++, i += 3) {
        x = residual_block(n, l, layer(l, "encoder", i), x);
        x = nn_conv(n, conv(l, layer(l, "encoder", i + 2)), x, ANY_WIDTH, .strided = true,
                    .causal = true, .before = ELU);
    }
    x = lstm_block(n, layer(l, "encoder", i), x);
    x = nn_conv(n, conv(l, layer(l, "encoder", i + 2)), x, c->latent_width, .causal = true,
                .before = ELU);
    graph_output(n->graph, x);
}

/* The layers are narrow, and an LSTM feeds its errors back, so 8 bits are not worth trying. */
static const stage_types DECODER = { "decoder", IN_Q16, .usual = IN_F32 | IN_Q16 };

static utter_status record_decoder(codec *c, net *n, const void *stage_count)
{
    const layout *l = layout_of(n->file);
    const int stages = *(const int *)stage_count;
    n->allowed = net_stage(n, DECODER);
    const tensor *x = op_input(n->graph, c->latent_width);
    x = nn_conv(n, conv(l, layer(l, "decoder", 0)), x, ANY_WIDTH, .causal = true);
    x = lstm_block(n, layer(l, "decoder", 1), x);
    int i = 2;
    int64_t hop = 1;
    for (int stage = 0; stage < stages; stage++, i += 3) {
        x = nn_conv(n, child(layer(l, "decoder", i + 1), "%s", l->transposed), x, ANY_WIDTH,
                    .transposed = true, .strided = true, .causal = true, .before = ELU);
        hop *= x->reach.up;
        x = residual_block(n, l, layer(l, "decoder", i + 2), x);
    }
    if (hop != c->hop) net_refuse(n, "has an encoder and a decoder of different frame rates");
    x = nn_conv(n, conv(l, layer(l, "decoder", i + 1)), x, 1, .causal = true, .before = ELU);
    return net_output(n, x);
}

static void add_codebooks(net *n, const layout *l, const codec *c, rvq *q)
{
    for (int level = 0; level < c->codebooks; level++) {
        float *table = net_read(n, codebook(l, level), 2, (int[]){ c->entries, c->latent_width });
        rvq_add_nearest(q, n, table, c->entries);
    }
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* The 48 kHz model is stereo, and the 32 kHz one has no shortcut layers. */
static utter_status refuse_other_models(const weight_file *file, const layout *l, int hop)
{
    const weight *first = conv_kernel(file, conv(l, layer(l, "encoder", 0)));
    if (first && first->shape[1] == 2) return refuse_rate(weights_path(file), 48000);
    if (hop == 640 && !conv_kernel(file, conv(l, child(layer(l, "encoder", 1), "shortcut"))))
        return refuse_rate(weights_path(file), 32000);
    return UTTER_OK;
}

/* From shapes alone, so that every size is known whichever steps are loaded. */
static int measure_stages(net *n, const layout *l, codec *c)
{
    int stages = 0;
    for (c->hop = 1; !graph_failed(n->graph); stages++) {
        const name block = layer(l, "encoder", 1 + 3 * stages);
        if (!conv_kernel(n->file, conv(l, child(block, "block.1")))) break;
        const name down = conv(l, layer(l, "encoder", 3 + 3 * stages));
        const weight *kernel = conv_kernel(n->file, down);
        const int64_t stride = kernel ? kernel->shape[2] / 2 : 0;
        if (stride < 1)
            net_refuse(n, "has no usable strided convolution %s", down.text);
        else if (stride * c->hop > MAX_HOP || stages == MAX_STAGES)
            net_refuse(n, "has over %d stages, or %d samples in a frame", MAX_STAGES, MAX_HOP);
        else
            c->hop *= (int)stride;
    }
    return stages;
}

static void measure_codebooks(net *n, const layout *l, codec *c)
{
    int dims[2] = { 0 };
    net_find(n, codebook(l, 0), 2, dims);
    c->entries = dims[0];
    c->latent_width = dims[1];
    for (int level = 0; level <= RVQ_MAX_LEVELS; level++)
        if (net_has(n, codebook(l, level))) c->codebooks = level + 1;
    if (c->entries < 2) net_refuse(n, "has a codebook of one entry");
}

/* Returns the number of stages in *stages. */
static utter_status load_quantiser(encodec *e, net *n, const layout *l, int *stages)
{
    codec *c = &e->shared;
    *stages = measure_stages(n, l, c);
    TRY(refuse_other_models(n->file, l, c->hop));
    measure_codebooks(n, l, c);

    rvq *q = &e->quantiser;
    q->width = c->latent_width;
    q->encodes = c->steps & STEP_BIT(STEP_QUANTISE);
    q->decodes = c->steps & (STEP_BIT(STEP_DEQUANTISE) | STEP_BIT(STEP_DECODE));
    if (q->encodes || q->decodes) add_codebooks(n, l, c, q);
    return rvq_finish(q, n);
}

static utter_status load(void *model, net *n, const model_source *from)
{
    encodec *e = model;
    const step_set steps = from->steps;
    const codec_precision types = codec_precision_of(from->precision);
    const layout *l = layout_of(n->file);
    if (!l)
        return fail(UTTER_EFORMAT, "%s has none of EnCodec's tensors; check that it is that model",
                    weights_path(n->file));

    codec *c = &e->shared;
    *c = (codec){ steps, ENCODEC_RATE, .channels = 1, .frames_per_code = 1 };
    int stages;
    TRY(net_begin(n, &e->encoder)); /* An unwanted graph stays empty. */
    TRY(load_quantiser(e, n, l, &stages));

    n->allowed = types.encoding;
    if (steps & STEP_BIT(STEP_ENCODE)) record_encoder(n, l, stages, c);
    TRY(graph_status(e->encoder));

    TRY(net_begin(n, &e->decoder));
    if (steps & STEP_BIT(STEP_DECODE))
        TRY(codec_load_decoder(
            n, (codec_decoder){ &ENCODEC_FAMILY, c, record_decoder, &stages, 0.5 }));
    c->types = n->used ? n->used : TYPE_BIT(TYPE_F32);
    return graph_status(e->decoder);
}

static void close_model(codec *model)
{
    encodec *e = (encodec *)model;
    graph_free(e->encoder);
    graph_free(e->decoder);
    rvq_free(&e->quantiser);
    free(e);
}

static utter_status open_model(const model_source *from, codec **out)
{
    const char *config = from->paths[ENCODEC_PART_CONFIG];
    if (config) TRY(config_parse_file(config, check_config, NULL));
    encodec *m = calloc(1, sizeof *m);
    if (m) *out = &m->shared;
    return source_load(from, load, m);
}

/* ---- Coding ---------------------------------------------------------------------------------- */

static utter_status count_codebooks(const codec *c, const setting_values *settings, int *count)
{
    const double kbits = settings->at[BANDWIDTH];
    if (kbits != 1.5 && kbits != 3 && kbits != 6 && kbits != 12 && kbits != 24)
        return fail(UTTER_EINVAL, "EnCodec has no bandwidth of %g; use 1.5, 3, 6, 12 or 24", kbits);
    *count = 0;
    if (!c->codebooks) return UTTER_OK; /* The quantiser is not loaded. */
    const double bits_per_codebook = log2(c->entries) * ceil((double)c->sample_rate / c->hop);
    *count = MAX(1, (int)(1000 * kbits / bits_per_codebook));
    if (*count <= c->codebooks) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "a bandwidth of %g needs %d codebooks, and this model has %d; use a lower one",
                kbits, *count, c->codebooks);
}

static utter_status append(const codec *model, codec_step step, const codec_request *request,
                           flow **chain)
{
    const encodec *e = (const encodec *)model;
    if (step == STEP_ENCODE) return flow_through(chain, e->encoder, NULL, &request->how);
    if (step == STEP_DECODE) return flow_through(chain, e->decoder, NULL, &request->how);
    return rvq_append(&e->quantiser, step == STEP_QUANTISE, request->codebooks, &request->how,
                      chain);
}

const family ENCODEC_FAMILY = {
    .name = SHORT_NAME,
    .settings = SETTINGS,
    .model_type = "encodec",
    .architecture = "encodec",
    .recognises = recognises,
    .parts = PARTS,
    .part_file = config_beside,
    .catalogue = &CATALOGUE,
    .stored_type = codec_stored_type,
    .codec = &(const codec_family){ open_model, close_model, count_codebooks, append, false },
};
