/* The Descript Audio Codec (Kumar et al. 2023).
 *
 *   audio [512 T][1] ─ encoder ─▶ latents [T][1024] ─ residual quantiser ─▶ codes [T][9]
 *
 * and back. Each level of the quantiser looks for its code in a projection to 8 channels. */
#include "codecs/dac/dac.h"

#include <stdlib.h>

#include "family/catalogue.h"
#include "family/codec_decoder.h"
#include "family/config.h"
#include "family/open.h"
#include "nn/autoencoder.h"
#include "nn/codec_precision.h"
#include "nn/rvq.h"

enum { PART_MODEL, PART_CONFIG };
static const char *const PARTS[] = { "model", "config", NULL };

enum { SETTING_QUANTIZERS };
static const utter_setting SETTINGS[] = {
    { "n_quantizers", WHOLE(1, RVQ_MAX_LEVELS), VARYING("all", "codebooks to encode or decode") },
    { 0 },
};

typedef struct {
    codec shared; /* first, so that the two pointers convert */
    autoencoder convolutions;
    rvq quantiser;
} dac;

/* ---- Files ----------------------------------------------------------------------------------- */

static const release RELEASES[] = { { "dac", "descript/dac_44khz", NULL, .bytes = 306500000 },
                                    { 0 } };
static const catalogue CATALOGUE = { "", RELEASES };

static bool has_level(const weight_file *file, name levels, int level)
{
    return weights_find(file, child(levels, "%d.codebook.weight", level).text) ||
           weights_find(file, child(levels, "%d.out_proj.bias", level).text);
}

/* The name of the list of levels. The second form is TTS.cpp's. */
static name levels_in(const weight_file *file, const autoencoder_half *decoder)
{
    const name usual = named("%squantizer.quantizers", decoder->root);
    return has_level(file, usual, 0) ? usual : named("%squantizers", decoder->root);
}

static bool recognises(const weight_file *file)
{
    const autoencoder_half decoder = autoencoder_find(file, HALF_DECODER);
    return decoder.blocks && !decoder.variational && has_level(file, levels_in(file, &decoder), 0);
}

/* Descript's other rates have odd strides, so a file that does not tell is at 44.1 kHz. Descript's
 * checkpoints have the first key, and converted files the second. */
#define RATE(key)                                                                                  \
    {                                                                                              \
        CONFIG_MEMBER(codec, sample_rate), 44100, 1000, 384000, key,                               \
        {                                                                                          \
            "sampling_rate"                                                                        \
        }                                                                                          \
    }
static const config_key KEYS[] = { RATE("metadata.kwargs.sample_rate"), RATE("dac.sample_rate") };
static const config_table READ = { KEYS, COUNT_OF(KEYS), .refuse = config_invalid },
                          WRITTEN = { &KEYS[1], 1, .refuse = config_invalid };

static utter_status read_config(codec *c, const weight_file *file, const char *path)
{
    config_set_defaults(&READ, c);
    TRY(config_read_gguf(&READ, c, file));
    return path ? config_read_file(&READ, c, path) : UTTER_OK;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status load_quantiser(dac *m, net *n, name levels)
{
    rvq *q = &m->quantiser;
    graph *failures;
    TRY(net_begin(n, &failures));
    q->width = m->convolutions.latent_width; /* if a half has told */
    net_find(n, child(levels, "0.out_proj.bias"), 1, &q->width);
    q->encodes = m->shared.steps & STEP_BIT(STEP_QUANTISE);
    q->decodes = m->shared.steps & (STEP_BIT(STEP_DEQUANTISE) | STEP_BIT(STEP_DECODE));
    for (int i = 0; !graph_failed(failures) && has_level(n->file, levels, i); i++)
        rvq_add_projected(q, n, child(levels, "%d.in_proj", i),
                          child(levels, "%d.codebook.weight", i), child(levels, "%d.out_proj", i));
    const utter_status status = rvq_finish(q, n);
    graph_free(failures);
    return status;
}

static void describe(dac *m, type_set used)
{
    codec *c = &m->shared;
    c->channels = m->convolutions.channels;
    c->hop = m->convolutions.hop;
    c->latent_width = MAX(m->convolutions.latent_width, m->quantiser.width);
    c->codebooks = m->quantiser.levels;
    c->entries = m->quantiser.entries;
    c->frames_per_code = 1;
    c->types = used;
}

/* The quantiser follows the decoder, so that it is checked against the decoder's width. */
static utter_status record_decoder(codec *model, net *n, const void *half)
{
    dac *m = (dac *)model;
    n->allowed = net_stage(n, CODEC_DECODER);
    TRY(autoencoder_load(&m->convolutions, n, half));
    TRY(load_quantiser(m, n, levels_in(n->file, half)));
    describe(m, n->used);
    return UTTER_OK;
}

static utter_status load(void *model, net *n, const model_source *from)
{
    dac *m = model;
    const codec_precision types = codec_precision_of(from->precision);
    if (!recognises(n->file))
        return fail(UTTER_EFORMAT,
                    "%s lacks DAC's decoder or its codebooks; check that it is a DAC",
                    weights_path(n->file));
    TRY(read_config(&m->shared, n->file, from->paths[PART_CONFIG]));

    const autoencoder_half encoder = autoencoder_find(n->file, HALF_ENCODER),
                           decoder = autoencoder_find(n->file, HALF_DECODER);
    const step_set back = STEP_BIT(STEP_DEQUANTISE) | STEP_BIT(STEP_DECODE);
    const step_set steps = m->shared.steps = from->steps & (encoder.blocks ? ALL_STEPS : back);
    const bool encodes = steps & STEP_BIT(STEP_ENCODE), decodes = steps & STEP_BIT(STEP_DECODE);
    TRY(codec_check_memory(n->backend, "DAC",
                           codec_weight_bytes(types.encoding, encodes * encoder.parameters) +
                               codec_weight_bytes(types.decoding, decodes * decoder.parameters)));

    n->allowed = types.encoding;
    if (encodes) TRY(autoencoder_load(&m->convolutions, n, &encoder));
    if (decodes)
        TRY(codec_load_decoder(
            n, (codec_decoder){ &DAC_FAMILY, &m->shared, record_decoder, &decoder, 0.2 }));
    else if (steps & (STEP_BIT(STEP_QUANTISE) | STEP_BIT(STEP_DEQUANTISE)))
        TRY(load_quantiser(m, n, levels_in(n->file, &decoder)));
    describe(m, n->used);
    if (!from->converter) return UTTER_OK;
    config_write_gguf(&WRITTEN, &m->shared, from->converter->out);
    converter_rename(from->converter, n->file, decoder.root, ""); /* GGUF's names are short. */
    return UTTER_OK;
}

static void close_model(codec *model)
{
    dac *m = (dac *)model;
    autoencoder_free(&m->convolutions);
    rvq_free(&m->quantiser);
    free(m);
}

static utter_status open_model(const model_source *from, codec **out)
{
    dac *m = calloc(1, sizeof *m);
    if (m) *out = &m->shared;
    return source_load(from, load, m);
}

/* ---- Running --------------------------------------------------------------------------------- */

static utter_status count_codebooks(const codec *model, const setting_values *settings, int *count)
{
    *count = (int)setting_or(settings, SETTING_QUANTIZERS, model->codebooks);
    if (*count <= model->codebooks || !model->codebooks) return UTTER_OK; /* 0 if not loaded */
    return fail(UTTER_EINVAL, "n_quantizers is %d, but this DAC has %d codebooks; ask for 1 to %d",
                *count, model->codebooks, model->codebooks);
}

static utter_status append(const codec *model, codec_step step, const codec_request *request,
                           flow **chain)
{
    const dac *m = (const dac *)model;
    const flow_setting *how = &request->how;
    switch (step) {
    case STEP_ENCODE:
        TRY(flow_pad(chain, model->hop, NULL));
        return flow_through(chain, m->convolutions.graphs[HALF_ENCODER], NULL, how);
    case STEP_DECODE: return flow_through(chain, m->convolutions.graphs[HALF_DECODER], NULL, how);
    default:
        return rvq_append(&m->quantiser, step == STEP_QUANTISE, request->codebooks, how, chain);
    }
}

const family DAC_FAMILY = {
    .name = "dac",
    .settings = SETTINGS,
    .model_type = "dac",
    .architecture = "dac",
    .recognises = recognises,
    .parts = PARTS,
    .part_file = config_beside,
    .catalogue = &CATALOGUE,
    .stored_type = codec_stored_type,
    .codec = &(const codec_family){ open_model, close_model, count_codebooks, append, false },
};
