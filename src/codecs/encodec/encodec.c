#include "codecs/encodec/encodec.h"

#include <stdlib.h>

#include "codecs/encodec/config.h"
#include "codecs/encodec/network.h"
#include "family/catalogue.h"
#include "nn/codec_precision.h"

#define SHORT_NAME "encodec"

static const char *const PARTS[] = { "model", "config", NULL };

enum { BANDWIDTH };
static const utter_setting SETTINGS[] = {
    { "bandwidth", "kbit/s: 1.5, 3, 6, 12 or 24 (default: 6 to encode, all to decode)",
      NUMBER(1.5, 24) },
    { 0 },
};

/* ---- Finding and opening --------------------------------------------------------------------- */

static const release RELEASES[] = {
    { SHORT_NAME, "facebook/encodec_24khz", NULL, .bytes = 93000000 }, { 0 }
};
static const catalogue CATALOGUE = { "", RELEASES };

static utter_status open_files(const model_source *from, weight_file **file)
{
    const char *config = from->paths[ENCODEC_PART_CONFIG];
    if (config) TRY(encodec_check_config(config));
    return weights_open(from->paths[ENCODEC_PART_MODEL], file);
}

static void close_model(codec *model)
{
    encodec_free((encodec *)model);
    free(model);
}

static utter_status open_model(const model_source *from, codec **out)
{
    weight_file *file;
    TRY(open_files(from, &file));
    net n = { .file = file, .backend = from->backend };
    encodec *e = calloc(1, sizeof *e);
    if (e) *out = &e->shared;
    const utter_status status =
        e ? encodec_load(e, &n, from->steps, from->precision) : fail_memory();
    net_finish(&n);
    weights_close(file);
    return status;
}

/* ---- Converting ------------------------------------------------------------------------------ */

utter_status encodec_declare(const model_source *from, gguf_writer *out, declared_codec *d)
{
    TRY(open_files(from, &d->file));
    net n = { .file = d->file, .found = &d->found };
    encodec e = { 0 };
    const utter_status status = encodec_load(&e, &n, ALL_STEPS, from->precision);
    if (status == UTTER_OK) codec_put_tensors(out, &d->found, from->precision);
    encodec_free(&e);
    net_finish(&n);
    return status;
}

static utter_status convert(const model_source *from, gguf_writer *out)
{
    declared_codec d = { 0 };
    utter_status status = encodec_declare(from, out, &d);
    if (status == UTTER_OK) status = gguf_writer_finish(out);
    declared_codec_free(&d);
    return status;
}

/* ---- Coding ---------------------------------------------------------------------------------- */

static utter_status count_codebooks(const codec *c, const setting_values *settings, int *count)
{
    const double kbits = setting_or(settings, BANDWIDTH, 6);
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
    .recognises = encodec_recognises,
    .parts = PARTS,
    .part_file = config_beside,
    .catalogue = &CATALOGUE,
    .convert = convert,
    .codec = &(const codec_family){ open_model, close_model, count_codebooks, append, false },
};
