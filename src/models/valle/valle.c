/* VALL-E (ecker's ar+nar-len-llama-8, 2024): a few seconds of a voice and a text, to 24 kHz speech.
 *
 *   sentence ─────── script.c ───────▶ ids ─┐
 *                                          ├─ tasks.c ─▶ codes [T][8] ─ Vocos ─▶ samples [320 T]
 *   recording ─ EnCodec ─▶ codes [P][8] ───┘ */
#include "models/valle/valle.h"

#include <stdlib.h>
#include <string.h>

#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"
#include "family/catalogue.h"
#include "models/valle/model.h"
#include "models/valle/network.h"
#include "nn/codec_precision.h"
#include "nn/transformer_gguf.h"
#include "text/phonemes/phonemes.h"

static const char *const PARTS[] = { "model", "codec", "vocoder", NULL };
static const char *const PART_MODELS[MAX_PARTS] = { NULL, "encodec", "vocos" };

/* ---- Finding --------------------------------------------------------------------------------- */

static const release RELEASES[] = {
    { "vall-e", "ecker/vall-e", "models/ckpt/ar+nar-len-llama-8/ckpt/fp32.sft",
      .bytes = 1050000000 },
    { 0 },
};
static const catalogue CATALOGUE = { "en", RELEASES };

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status load(valle *m, const model_source *from)
{
    phonemes_prepare();
    const valle_checkpoint *c = &m->network.checkpoint;
    TRY(valle_network_load(&m->network, from));
    TRY(codec_part_open(&m->codec, from, c->file, &VALLE_CODEC, VALLE_LEVELS, VALLE_CODES));
    TRY(codec_part_open(&m->vocoder, from, c->file, &VALLE_VOCODER, VALLE_LEVELS, VALLE_CODES));
    for (int i = 0; i < MIN(c->tables[TABLE_LANGUAGE].outputs, VALLE_LANGUAGE_COUNT); i++)
        m->languages[i] = VALLE_LANGUAGES[i];

    const bool denoises =
        c->config.has_length && c->tables[TABLE_TASK].outputs > TASK_REMOVE_SPEECH;
    m->shared = (speech_model){
        .sample_rate = m->vocoder.codec->sample_rate,
        .locale = m->languages[0],
        .languages = m->languages,
        .lacks = (denoises ? 0 : UTTER_CAN_DENOISE) |
                 (c->heads[HEAD_TEXT].outputs ? 0 : UTTER_CAN_TRANSCRIBE),
        .longest_piece = 160,
        .longest_raw_piece = 1000,
        .gain = 1,
        .takes_phonemes = true,
        .types = m->network.types | m->codec.codec->types | m->vocoder.codec->types,
        .codebooks = c->config.levels,
        .longest_clip = (size_t)VALLE_MOST_FRAMES * m->codec.codec->hop,
    };
    return UTTER_OK;
}

static void close_model(speech_model *model)
{
    valle *m = (valle *)model;
    codec_part_close(&m->codec);
    codec_part_close(&m->vocoder);
    valle_network_free(&m->network);
    free(m);
}

static utter_status open_model(const model_source *from, speech_model **out)
{
    valle *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->shared;
    return load(m, from);
}

/* ---- Converting ------------------------------------------------------------------------------ */

/* Writes VALL-E under its maker's names, with its codec and its vocoder, as one GGUF file. */

/* All of it must last until the file is finished. */
typedef struct {
    valle_checkpoint model;
    net net;
    matrix_writer writer;
    declared_codec codec, vocoder;
} converter;

static utter_status read_separator(const void *user, int64_t row, float *values)
{
    (void)row;
    const valle_checkpoint *m = user;
    memcpy(values, m->separator.data, m->shape.width * sizeof *values);
    return UTTER_OK;
}

static void put_layer(matrix_writer *w, name layer, const matrix *m, weight_type type)
{
    if (m->outputs) matrix_put(w, child(layer, "weight"), *m, type);
    if (m->slices[0].bias) matrix_put_bias(w, child(layer, "bias"), *m);
}

static utter_status put_network(converter *c, utter_precision precision)
{
    const valle_checkpoint *m = &c->model;
    matrix_writer *w = &c->writer;
    const int width = m->shape.width;
    TRY(valle_config_write(&m->config, w->out));
    gguf_put_tensor(w->out, &(weight){ VALLE_SEPARATOR, WEIGHT_F32, 1, { width }, .count = width },
                    read_separator, m);
    for (valle_table t = 0; t < TABLE_COUNT; t++)
        put_layer(w, valle_table_name(t), &m->tables[t],
                  stage_stored(VALLE_STAGES.tables, precision));
    transformer_put(w, &c->net, &m->shape, m->names, &VALLE_NAMES,
                    stage_stored(VALLE_STAGES.layers, precision),
                    stage_stored(VALLE_STAGES.keys, precision));
    for (int h = 0; h < HEAD_COUNT; h++)
        put_layer(w, valle_head_name(h), &m->heads[h], stage_stored(VALLE_STAGES.heads, precision));
    TRY(graph_status(c->net.graph));
    return w->status;
}

static utter_status put_codecs(converter *c, const model_source *from)
{
    part_source coding, decoding;
    TRY(part_source_find(&coding, from, c->model.file, &VALLE_CODEC));
    TRY(part_source_find(&decoding, from, c->model.file, &VALLE_VOCODER));
    TRY(encodec_declare(&coding.source, c->writer.out, &c->codec));
    if (decoding.family == &VOCOS_FAMILY)
        return vocos_declare(&decoding.source, c->writer.out, &c->vocoder);
    if (strcmp(coding.source.paths[0], decoding.source.paths[0]) == 0) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "a file can hold only one EnCodec; give the same as the codec and as the vocoder");
}

static utter_status convert(converter *c, const model_source *from)
{
    TRY(valle_checkpoint_open(&c->model, from->paths[VALLE_PART_MODEL]));
    c->net.file = c->model.file;
    TRY(net_begin(&c->net, &(graph *){ NULL }));
    TRY(put_network(c, from->precision));
    TRY(put_codecs(c, from));
    return gguf_writer_finish(c->writer.out);
}

static utter_status convert_model(const model_source *from, gguf_writer *out)
{
    converter *c = calloc(1, sizeof *c);
    if (!c) return fail_memory();
    c->writer = (matrix_writer){ out, .keep_blocks = from->precision == UTTER_PRECISION_AUTO };
    const utter_status status = convert(c, from);
    declared_codec_free(&c->codec);
    declared_codec_free(&c->vocoder);
    matrix_writer_free(&c->writer);
    graph_free(c->net.graph);
    valle_checkpoint_close(&c->model);
    free(c);
    return status;
}

const family VALLE_FAMILY = {
    .name = "vall-e",
    .settings = VALLE_SETTINGS,
    .extension = ".sft",
    .architecture = "vall-e",
    .recognises = valle_recognises,
    .parts = PARTS,
    .part_models = PART_MODELS,
    .is_large = true,
    .catalogue = &CATALOGUE,
    .convert = convert_model,
    .speech = &(const speech_family){ open_model, close_model, valle_begin, valle_say, valle_read,
                                      valle_end, valle_clone, .transcribe = valle_transcribe,
                                      .denoises = true, .languages = VALLE_LANGUAGES,
                                      .longest_clip_seconds = VALLE_LONGEST_SECONDS },
};
