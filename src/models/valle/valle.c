/* VALL-E (ecker's ar+nar-len-llama-8, 2024): a few seconds of a voice and a text, to 24 kHz speech.
 *
 *   sentence ─────── script.c ───────▶ ids ─┐
 *                                          ├─ sampling.c ─▶ codes [T][8] ─ Vocos ─▶ samples [320 T]
 *   recording ─ EnCodec ─▶ codes [P][8] ───┘ */
#include "models/valle/valle.h"

#include <stdlib.h>
#include <string.h>

#include "family/catalogue.h"
#include "models/valle/model.h"
#include "models/valle/prompt.h"
#include "nn/converter.h"
#include "text/phonemes/phonemes.h"

static const char *const PARTS[] = { "model", "codec", "vocoder", NULL };
static const char *const PART_MODELS[MAX_PARTS] = { NULL, "encodec", "vocos" };

/* ---- Finding --------------------------------------------------------------------------------- */

static const release RELEASES[] = {
    { "vall-e", "ecker/vall-e", VALLE_MAIN_FILE, .bytes = 1050000000 },
    { 0 },
};
static const catalogue CATALOGUE = { "en", RELEASES };

/* ---- Opening --------------------------------------------------------------------------------- */

/* A converted file has the maker's names, with the codec and the vocoder beside them. */
static utter_status put_network(valle_checkpoint *m, const model_source *from)
{
    TRY(valle_checkpoint_open(m, from->paths[VALLE_PART_MODEL]));
    converter *c = from->converter;
    net n = converter_net(c, (net){ .file = m->file });
    TRY(valle_config_write(&m->config, c->out));
    converter_put_values(c, named(VALLE_SEPARATOR), (float *)m->separator.data, 0, m->shape.width);
    for (valle_table t = 0; t < TABLE_COUNT; t++)
        converter_put_linear(c, valle_table_name(t), m->tables[t], VALLE_STAGES.tables);
    converter_put_transformer(c, &n, &m->shape, m->names, &VALLE_NAMES, VALLE_STAGES.layers,
                              VALLE_STAGES.keys);
    for (int h = 0; h < HEAD_COUNT; h++)
        converter_put_linear(c, valle_head_name(h), m->heads[h], VALLE_STAGES.heads);
    return graph_status(n.graph);
}

static utter_status load(valle *m, const model_source *from)
{
    valle_checkpoint *c = &m->network.checkpoint;
    if (!from->converter) phonemes_prepare();
    TRY(from->converter ? put_network(c, from) : valle_network_load(&m->network, from));
    TRY(codec_part_open(&m->codec, from, c->file, &VALLE_CODEC, VALLE_LEVELS, VALLE_CODES));
    TRY(codec_part_open(&m->vocoder, from, c->file, &VALLE_VOCODER, VALLE_LEVELS, VALLE_CODES));
    if (from->converter && m->vocoder.family == m->codec.family &&
        strcmp(m->vocoder.path, m->codec.path) != 0)
        return fail(
            UTTER_EUNSUPPORTED,
            "a file can hold only one EnCodec; give the same as the codec and as the vocoder");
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

static utter_status clone_voice(const speech_model *model, const float *samples, size_t count,
                                utter_voice *voice)
{
    return codec_part_encode(&((const valle *)model)->codec, samples, count, voice);
}

const family VALLE_FAMILY = {
    .name = "vall-e",
    .settings = VALLE_SETTINGS,
    .architecture = "vall-e",
    .recognises = valle_recognises,
    .parts = PARTS,
    .part_models = PART_MODELS,
    .is_large = true,
    .catalogue = &CATALOGUE,
    .speech = &(const speech_family){ open_model, close_model, &VALLE_SYNTHESIS, clone_voice,
                                      .transcribe = valle_transcribe, .denoises = true,
                                      .languages = VALLE_LANGUAGES, .phonemise = valle_phonemise,
                                      .longest_clip_seconds = VALLE_LONGEST_SECONDS },
};
