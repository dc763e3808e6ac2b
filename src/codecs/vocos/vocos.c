#include "codecs/vocos/vocos.h"

#include <stdlib.h>

#include "audio/istft.h"
#include "codecs/vocos/network.h"
#include "codecs/vocos/spectrum.h"
#include "family/catalogue.h"
#include "nn/codec_precision.h"

#define SHORT_NAME "vocos"

#define KBITS_PER_CODEBOOK 0.75

static const char *const PARTS[] = { "model", NULL };

enum { BANDWIDTH };
static const utter_setting SETTINGS[] = {
    { "bandwidth", "kbit/s: 1.5, 3, 6 or 12 (default: that of the codes; latents need it)",
      NUMBER(1.5, 12) },
    { 0 },
};

/* ---- Finding and opening --------------------------------------------------------------------- */

static const release RELEASES[] = {
    { SHORT_NAME, "charactr/vocos-encodec-24khz", "pytorch_model.bin", .bytes = 40000000 }, { 0 }
};
static const catalogue CATALOGUE = { "", RELEASES };

static void close_model(codec *model)
{
    vocos_free((vocos *)model);
    free(model);
}

static utter_status open_model(const model_source *from, codec **out)
{
    weight_file *file;
    TRY(weights_open(from->paths[0], &file));
    net n = { .file = file, .backend = from->backend };
    vocos *v = calloc(1, sizeof *v);
    if (v) *out = &v->shared;
    const utter_status status = v ? vocos_load(v, &n, from->steps, from->precision) : fail_memory();
    net_finish(&n);
    weights_close(file);
    return status;
}

/* ---- Converting ------------------------------------------------------------------------------ */

utter_status vocos_declare(const model_source *from, gguf_writer *out, declared_codec *d)
{
    TRY(weights_open(from->paths[0], &d->file));
    net n = { .file = d->file, .found = &d->found };
    vocos v = { 0 };
    const utter_status status = vocos_load(&v, &n, ALL_STEPS, from->precision);
    if (status == UTTER_OK) codec_put_tensors(out, &d->found, from->precision);
    vocos_free(&v);
    net_finish(&n);
    return status;
}

static utter_status convert(const model_source *from, gguf_writer *out)
{
    declared_codec d = { 0 };
    utter_status status = vocos_declare(from, out, &d);
    if (status == UTTER_OK) status = gguf_writer_finish(out);
    declared_codec_free(&d);
    return status;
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
    if (!isnan(request->settings.at[BANDWIDTH]))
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
    TRY(vocos_flow_spectrum(chain));
    const int trim = (VOCOS_WINDOW - VOCOS_HOP) / 2; /* so that a frame gives a hop */
    return flow_istft(chain, (istft_shape){ VOCOS_WINDOW, VOCOS_HOP, trim, v->window });
}

const family VOCOS_FAMILY = {
    .name = SHORT_NAME,
    .settings = SETTINGS,
    .architecture = "vocos",
    .recognises = vocos_recognises,
    .parts = PARTS,
    .catalogue = &CATALOGUE,
    .convert = convert,
    .codec = &(const codec_family){ open_model, close_model, count_codebooks, append, false },
    .decodes_only = true,
};
