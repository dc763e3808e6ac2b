/* Dia (Nari Labs 2025): a script for two speakers, to dialogue at 44.1 kHz.
 *
 *   sentences ─ script.c ─▶ pieces ─ network.c, sampling.c ─▶ codes [T][9] ─ DAC ─▶ samples [512 T]
 *                                        ▲ prompt.c: a cloned voice, or the first pieces */
#include "models/dia/dia.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "family/catalogue.h"
#include "models/dia/network.h"
#include "models/dia/prompt.h"
#include "nn/converter.h"

static const char *const PARTS[] = { "model", "config", "codec", "generation_config", NULL };
static const char *const PART_MODELS[MAX_PARTS] = { [DIA_PART_CODEC] = "dac" };

static const utter_setting SETTINGS[] = {
    SPEECH_SETTINGS,
    { "cfg_scale", NUMBER(0, 100),
      DEFAULT(DIA_USUAL_CFG_SCALE, "how strongly the text guides; 0 is not at all") },
    { "temperature", NUMBER(0, 100),
      DEFAULT(DIA_USUAL_TEMPERATURE, "0 always takes the likeliest code") },
    { "top_p", NUMBER(0, 1),
      DEFAULT(DIA_USUAL_TOP_P, "choose among the likeliest codes of this mass") },
    { "top_k", WHOLE(0, 1 << 16),
      DEFAULT(DIA_USUAL_TOP_K, "choose among this many codes; 0 is all") },
    { "repetition_penalty", NUMBER(0.01, 100),
      DEFAULT(1, "divides a code's logit for each repeat in a row") },
    { "max_tokens", WHOLE(1, DIA_MAX_POSITIONS),
      VARYING("by the text", "most steps in a piece, with the voice's; 86 a second") },
    { "batch_size", WHOLE(1, MOST_RUNNING_PHRASES),
      VARYING("4 for a file, else 1", "pieces that run at once") },
    { 0 },
};

/* ---- Finding --------------------------------------------------------------------------------- */

static const release RELEASES[] = { { "dia", "nari-labs/Dia-1.6B-0626", NULL, .bytes = 6750000000 },
                                    { "dia-april", "nari-labs/Dia-1.6B", NULL,
                                      .bytes = 6750000000 },
                                    { 0 } };
static const catalogue CATALOGUE = { "en", RELEASES };

static char *part_file(const char *main_file, int part)
{
    return path_beside(main_file, part == DIA_PART_CONFIG ? CONFIG_FILE : GENERATION_CONFIG_FILE);
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* A converted file has transformers' layout, with the codec beside it. */
static utter_status put_network(dia_checkpoint *m, const model_source *from)
{
    TRY(dia_checkpoint_open(m, from));
    converter *c = from->converter;
    const dia_layout *to = &DIA_HUB_LAYOUT;
    net n = converter_net(c, dia_checkpoint_net(m, NULL));
    dia_config_to_gguf(&m->config, c->out);
    converter_put_linear(c, named("%s", to->text_embeddings), m->text_embeddings,
                         DIA_STAGES.embeddings);
    converter_put_transformer(c, &n, &m->config.encoder, &m->layout.encoder, &to->encoder,
                              DIA_STAGES.encoder, DIA_STAGES.keys);
    converter_put_linear(c, named("%s", to->embeddings), m->embeddings, DIA_STAGES.embeddings);
    converter_put_transformer(c, &n, &m->config.decoder, &m->layout.decoder, &to->decoder,
                              DIA_STAGES.decoder, DIA_STAGES.keys);
    converter_put_linear(c, named("%s", to->heads), m->heads, DIA_STAGES.head);
    return graph_status(n.graph);
}

static utter_status load(dia *m, const model_source *from)
{
    TRY(from->converter ? put_network(&m->network.checkpoint, from)
                        : dia_network_load(&m->network, from));
    const dia_config *c = dia_config_of(m);
    TRY(codec_part_open(&m->dac, from, m->network.checkpoint.file, &DIA_CODEC, c->channels,
                        c->eos));
    m->shared =
        (speech_model){ .sample_rate = m->dac.codec->sample_rate,
                        .locale = "en",
                        .longest_piece = c->text_length,
                        .longest_raw_piece = strlen("[S1]") * c->text_length,
                        .gain = 1,
                        .types = m->network.types | m->dac.codec->types,
                        .codebooks = c->channels,
                        .longest_clip = (size_t)dia_most_prompt_frames(m) * m->dac.codec->hop };
    setting_values *defaults = &m->shared.defaults;
    setting_give(defaults, DIA_CFG_SCALE, c->cfg_scale);
    setting_give(defaults, DIA_TEMPERATURE, c->temperature);
    setting_give(defaults, DIA_TOP_P, c->top_p);
    setting_give(defaults, DIA_TOP_K, c->top_k);
    for (int i = DIA_CFG_SCALE; i <= DIA_TOP_K; i++)
        hash_number(&m->shared.defaults_hash, defaults->at[i]);
    return UTTER_OK;
}

static void close_model(speech_model *model)
{
    dia *m = (dia *)model;
    codec_part_close(&m->dac);
    dia_network_free(&m->network);
    free(m);
}

static utter_status open_model(const model_source *from, speech_model **out)
{
    dia *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->shared;
    return load(m, from);
}

/* ---- Cloning --------------------------------------------------------------------------------- */

static utter_status check_voice(const dia *m, const utter_voice *voice)
{
    dia_prompt prompt = { 0 };
    const utter_status status = dia_prompt_from_voice(&prompt, m, voice, false);
    dia_prompt_free(&prompt);
    return status;
}

static utter_status clone_voice(const speech_model *model, const float *samples, size_t count,
                                utter_voice *voice)
{
    const dia *m = (const dia *)model;
    voice->codebooks = model->codebooks;
    TRY(check_voice(m, voice)); /* its text, before the work */
    TRY(codec_part_encode(&m->dac, samples, count, voice));
    return check_voice(m, voice);
}

/* dia_most_prompt_frames() of both releases: 2,156 frames of 512 samples at 44.1 kHz. */
#define LONGEST_CLIP_SECONDS 25.04

const family DIA_FAMILY = {
    .name = "dia",
    .settings = SETTINGS,
    .model_type = "dia",
    .architecture = "dia",
    .recognises = dia_recognises,
    .parts = PARTS,
    .part_models = PART_MODELS,
    .optional_parts = PART_BIT(DIA_PART_GENERATION),
    .part_file = part_file,
    .is_large = true,
    .catalogue = &CATALOGUE,
    .speech = &(const speech_family){ open_model, close_model, &DIA_SYNTHESIS, .clone = clone_voice,
                                      .needs_voice_text = true,
                                      .languages = (const char *const[]){ "en", NULL },
                                      .lacks_phonemes = true,
                                      .longest_clip_seconds = LONGEST_CLIP_SECONDS },
};
