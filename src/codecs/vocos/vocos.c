/* Vocos (Siuzdak 2023), with the sizes of the published model:
 *
 *   codes [T][2 to 16] ─ sum of EnCodec's entries ─▶ latents [T][128]
 *   latents ─ conv ─ norm ─ 8 ConvNeXt blocks [T][384] ─ norm ─ linear ─▶ 641 bins a frame
 *
 * It stays at the frame rate, and an inverse STFT makes the samples. All norms but the last take
 * their scale and shift from tables, by the bandwidth. */
#include "codecs/vocos/vocos.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "audio/dsp/fft.h"
#include "audio/dsp/istft.h"
#include "base/flow.h"
#include "family/catalogue.h"
#include "family/codec_decoder.h"
#include "family/open.h"
#include "nn/codec_precision.h"
#include "nn/rvq.h"

#define SHORT_NAME "vocos"

#define KBITS_PER_CODEBOOK 0.75

static const char *const PARTS[] = { "model", NULL };

static const release RELEASES[] = {
    { SHORT_NAME, "charactr/vocos-encodec-24khz", "pytorch_model.bin", .bytes = 40000000 }, { 0 }
};
static const catalogue CATALOGUE = { "", RELEASES };

enum { BANDWIDTH };
static const utter_setting SETTINGS[] = {
    { "bandwidth", NUMBER(1.5, 12),
      VARYING("that of the codes; latents need it", "kbit/s: 1.5, 3, 6 or 12") },
    { 0 },
};

/* ---- The network ----------------------------------------------------------------------------- */

/* Bandwidth i is 2 << i codebooks. */
enum { VOCOS_BANDWIDTHS = 4, VOCOS_CODEBOOKS = 1 << VOCOS_BANDWIDTHS };
enum { VOCOS_RATE = 24000, VOCOS_HOP = 320, VOCOS_WINDOW = 1280 };

/* Starts zeroed. */
typedef struct {
    codec shared; /* first, so that the two pointers convert */
    rvq quantiser;
    graph *decoder; /* latents [T][latent_width] and a bandwidth's id -> [T][VOCOS_WINDOW + 2] */
    float window[VOCOS_WINDOW];
} vocos;

#define EPSILON 1e-6f
#define CODEBOOKS "feature_extractor.codebook_weights"
#define WINDOW "head.istft.window"

enum { MAX_BLOCKS = 64 };

typedef struct {
    net *net;
    const tensor *bandwidth;
    buffer gamma;
} recorder;

static const tensor *bandwidth_row(const recorder *r, name table, int width)
{
    net *n = r->net;
    const float *values = net_read(n, table, 2, (int[]){ VOCOS_BANDWIDTHS, width });
    const embedding_layer rows = { net_load(n, values, (size_t)VOCOS_BANDWIDTHS * width),
                                   VOCOS_BANDWIDTHS, width };
    return op_embed(n->graph, &rows, r->bandwidth);
}

static const tensor *adaptive_norm(const recorder *r, name norm, const tensor *x)
{
    const tensor *scale = bandwidth_row(r, child(norm, "scale.weight"), x->channels);
    const tensor *shift = bandwidth_row(r, child(norm, "shift.weight"), x->channels);
    return nn_adaptive_norm(r->net, x, scale, shift, EPSILON);
}

/* The block's last layer, with the gain of each output folded in. */
static conv_weights read_narrowing(recorder *r, name block, int outputs, const tensor *x)
{
    net *n = r->net;
    const float *stored = net_read(n, child(block, "gamma"), 1, &outputs);
    buffer_set_size(&r->gamma, 0);
    if (stored) graph_fail(n->graph, buffer_append(&r->gamma, stored, outputs * sizeof *stored));

    const conv_weights w = net_read_dense(n, child(block, "pwconv2"), outputs, x->channels);
    const float *gamma = (const float *)r->gamma.data;
    for (int o = 0; o < w.shape.outputs; o++) {
        w.bias[o] *= gamma[o];
        for (int i = 0; i < w.shape.inputs; i++)
            w.weight[(size_t)o * w.shape.inputs + i] *= gamma[o];
    }
    return w;
}

static const tensor *convnext_block(recorder *r, name block, const tensor *x)
{
    net *n = r->net;
    const tensor *y = nn_depthwise(n, child(block, "dwconv"), x, 1);
    y = adaptive_norm(r, child(block, "norm"), y);
    y = nn_dense(n, child(block, "pwconv1"), y, ANY_WIDTH);
    return net_apply_conv(n, read_narrowing(r, block, x->channels, y), y,
                          (conv_extras){ ACTIVATION(ACT_GELU), .add = x });
}

static bool has_block(const net *n, name block)
{
    return net_has(n, child(block, "dwconv.weight")) || net_has(n, child(block, "pwconv2.weight"));
}

/* The head's phases are angles of any size, so an error that is small beside them need not be small
 * beside a full circle. So 8 bits are not worth trying. */
static const stage_types BACKBONE = { "backbone", IN_Q16, .usual = IN_F32 };

static utter_status record_decoder(codec *model, net *n, const void *user)
{
    (void)user;
    vocos *v = (vocos *)model;
    n->allowed = net_stage(n, BACKBONE);
    const tensor *x = op_input(n->graph, v->shared.latent_width);
    recorder r = { n, .bandwidth = op_input_row(n->graph, 1) };
    x = nn_conv(n, named("backbone.embed"), x, ANY_WIDTH);
    x = adaptive_norm(&r, named("backbone.norm"), x);
    for (int i = 0; has_block(n, named("backbone.convnext.%d", i)); i++) {
        if (i == MAX_BLOCKS) net_refuse(n, "has more than %d blocks", MAX_BLOCKS);
        x = convnext_block(&r, named("backbone.convnext.%d", i), x);
    }
    buffer_free(&r.gamma);

    const name norm = named("backbone.final_layer_norm");
    x = nn_layer_norm(n, child(norm, "weight"), child(norm, "bias"), x, EPSILON);
    n->allowed = net_split_stage(n, n->allowed, named("head"));
    graph_output(n->graph, nn_dense(n, named("head.out"), x, VOCOS_WINDOW + 2));

    const float *window = net_read(n, named(WINDOW), 1, &(int){ VOCOS_WINDOW });
    if (window) memcpy(v->window, window, sizeof v->window);
    return graph_status(n->graph);
}

/* The codebooks lie one after the other in one table. */
static utter_status load_codebooks(vocos *v, net *n)
{
    codec *c = &v->shared;
    int dims[2] = { 0 };
    const weight *all = net_find(n, named(CODEBOOKS), 2, dims);
    if (dims[0] % VOCOS_CODEBOOKS) net_refuse(n, "does not hold %d codebooks", VOCOS_CODEBOOKS);
    c->entries = dims[0] / VOCOS_CODEBOOKS;
    c->latent_width = v->quantiser.width = dims[1];

    v->quantiser.decodes = c->steps != 0;
    float *table = v->quantiser.decodes ? net_read_found(n, all) : NULL;
    for (size_t level = 0; table && level < VOCOS_CODEBOOKS; level++)
        rvq_add_nearest(&v->quantiser, n, table + level * c->entries * c->latent_width, c->entries);
    return rvq_finish(&v->quantiser, n);
}

static bool recognises(const weight_file *file)
{
    return weights_find(file, "backbone.convnext.0.dwconv.weight") && weights_find(file, WINDOW);
}

static utter_status load(void *model, net *n, const model_source *from)
{
    vocos *v = model;
    const step_set steps = from->steps;
    if (!recognises(n->file))
        return fail(UTTER_EFORMAT,
                    "%s lacks Vocos' blocks or its window; check that it is that model",
                    weights_path(n->file));
    if (!weights_find(n->file, CODEBOOKS) && weights_find(n->file, "backbone.norm.weight"))
        return fail(UTTER_EUNSUPPORTED,
                    "%s is a Vocos for mel spectrograms, which utter cannot run; use the one for "
                    "EnCodec's codes, charactr/vocos-encodec-24khz",
                    weights_path(n->file));

    codec *c = &v->shared;
    *c = (codec){ steps & (STEP_BIT(STEP_DEQUANTISE) | STEP_BIT(STEP_DECODE)),
                  VOCOS_RATE,
                  .channels = 1,
                  .hop = VOCOS_HOP,
                  .codebooks = VOCOS_CODEBOOKS,
                  .frames_per_code = 1 };
    TRY(net_begin(n, &v->decoder)); /* An unwanted graph stays empty. */
    TRY(load_codebooks(v, n));
    if (steps & STEP_BIT(STEP_DECODE))
        TRY(codec_load_decoder(n, (codec_decoder){ &VOCOS_FAMILY, c, record_decoder, NULL, 0.5 }));
    c->types = n->used ? n->used : TYPE_BIT(TYPE_F32);
    return graph_status(v->decoder);
}

static void close_model(codec *model)
{
    vocos *v = (vocos *)model;
    graph_free(v->decoder);
    rvq_free(&v->quantiser);
    free(v);
}

static utter_status open_model(const model_source *from, codec **out)
{
    vocos *m = calloc(1, sizeof *m);
    if (m) *out = &m->shared;
    return source_load(from, load, m);
}

/* ---- Spectra --------------------------------------------------------------------------------- */

/* From what Vocos' head predicts to complex spectra. */

#define MAX_MAGNITUDE 100.0f

typedef struct {
    flow flow;
    float polar[]; /* one row of the input */
} spectrum;

static void from_polar(const float *polar, int count, fft_bin *bins)
{
    for (int k = 0; k < count; k++) {
        const float unlimited = expf(polar[k]), phase = polar[count + k];
        const float magnitude = unlimited > MAX_MAGNITUDE ? MAX_MAGNITUDE : unlimited;
        bins[k] = (fft_bin){ magnitude * cosf(phase), magnitude * sinf(phase) };
    }
}

static utter_status read_spectra(flow *f, void *rows, size_t wanted, size_t *count)
{
    spectrum *s = (spectrum *)f;
    const int bins = f->width / 2;
    for (*count = 0; *count < wanted; ++*count) {
        size_t got;
        TRY(f->input->read(f->input, s->polar, 1, &got));
        if (!got) break;
        from_polar(s->polar, bins, (fft_bin *)rows + *count * bins);
    }
    return UTTER_OK;
}

/* A row of n logarithms of magnitudes and then n phases becomes n fft_bin. */
static utter_status flow_spectrum(flow **chain)
{
    const int width = (*chain)->width;
    const size_t size = sizeof(spectrum) + width * sizeof(float);
    return flow_append(chain, size, (flow){ width, .read = read_spectra }) ? UTTER_OK
                                                                           : fail_memory();
}

/* ---- Decoding -------------------------------------------------------------------------------- */

/* A row for the graph, which outlives any chain; NULL for a number that Vocos was not taught. */
static const int32_t *bandwidth_id(double codebooks)
{
    static const int32_t ids[VOCOS_BANDWIDTHS] = { 0, 1, 2, 3 };
    for (int i = 0; i < VOCOS_BANDWIDTHS; i++)
        if (codebooks == 2 << i) return &ids[i];
    return NULL;
}

static utter_status count_codebooks(const codec *model, const setting_values *settings, int *count)
{
    const double kbits = setting_or(settings, BANDWIDTH, model->codebooks * KBITS_PER_CODEBOOK);
    if (!bandwidth_id(kbits / KBITS_PER_CODEBOOK))
        return fail(UTTER_EINVAL, "Vocos has no bandwidth of %g; use 1.5, 3, 6 or 12", kbits);
    *count = (int)(kbits / KBITS_PER_CODEBOOK);
    return UTTER_OK;
}

static utter_status append(const codec *model, codec_step step, const codec_request *request,
                           flow **chain)
{
    const vocos *v = (const vocos *)model;
    if (step == STEP_DEQUANTISE)
        return rvq_append(&v->quantiser, false, request->codebooks, &request->how, chain);

    int codebooks = request->codebooks;
    if (setting_is_given(&request->settings, BANDWIDTH))
        TRY(count_codebooks(model, &request->settings, &codebooks));
    else if (request->from_latents)
        return fail(UTTER_EINVAL,
                    "Vocos must know the bandwidth of latents, and they do not show it; set "
                    "bandwidth to that of the codes that they came from, which is 6 by default, "
                    "or to 12 for latents straight from the encoder");
    const int32_t *id = bandwidth_id(codebooks);
    if (!id)
        return fail(UTTER_EFORMAT,
                    "Vocos decodes 2, 4, 8 or 16 codebooks, and these codes have %d; encode at a "
                    "bandwidth of 1.5, 3, 6 or 12, or decode with encodec",
                    codebooks);
    TRY(flow_through(chain, v->decoder, id, &request->how));
    TRY(flow_spectrum(chain));
    const int trim = (VOCOS_WINDOW - VOCOS_HOP) / 2; /* so that a frame gives a hop */
    return flow_istft(chain, (istft_shape){ VOCOS_WINDOW, VOCOS_HOP, trim, v->window });
}

const family VOCOS_FAMILY = {
    .name = SHORT_NAME,
    .settings = SETTINGS,
    .architecture = "vocos",
    .recognises = recognises,
    .parts = PARTS,
    .catalogue = &CATALOGUE,
    .stored_type = codec_stored_type,
    .codec = &(const codec_family){ open_model, close_model, count_codebooks, append, false },
    .decodes_only = true,
};
