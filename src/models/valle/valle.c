/* VALL-E (ecker's ar+nar-len-llama-8, 2024): a few seconds of a voice and a text, to 24 kHz speech.
 *
 *   sentence ─ script.c, symbols.c ─▶ ids ─┐
 *                                          ├─ tasks.c ─▶ codes [T][8] ─ Vocos ─▶ samples [320 T]
 *   recording ─ EnCodec ─▶ codes [P][8] ───┘ */
#include "models/valle/valle.h"

#include <stdlib.h>

#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"
#include "family/catalogue.h"
#include "models/valle/convert.h"
#include "models/valle/speech.h"
#include "text/phonemes/phonemes.h"

static const char *const PARTS[] = { "model", "codec", "vocoder", NULL };
static const char *const PART_MODELS[MAX_PARTS] = { NULL, "encodec", "vocos" };

/* clang-format off */
static const utter_setting SETTINGS[] = {
    SPEECH_SETTINGS,
    { "modality", "nar-len takes about ten times the work (default ar+nar)", CHOICE(2, "ar+nar|nar-len") },
    { "ar_temperature", "for the first level; 0 takes the likeliest code (default 1)", NUMBER(0, 5) },
    { "nar_temperature", "for the other levels (default 0)", NUMBER(0, 5) },
    { "cfg_strength", "how strongly the text and voice guide (default 1)", NUMBER(0, 100) },
    { "cfg_rescale", "how far guided logits return to their spread (default 0.75)", NUMBER(0, 1) },
    { "top_k", "choose among this many codes; 0 is all (default 0)", WHOLE(0, 1 << 16) },
    { "top_p", "choose among the likeliest codes of this mass (default 1)", NUMBER(0, 1) },
    { "min_p", "drop codes below this share of the likeliest (default 0)", NUMBER(0, 1) },
    { "top_no", "1 keeps the codes within a deviation of the likeliest (default 0)", WHOLE(0, 1) },
    { "max_duration", "most frames in a piece, at 75 a second (default 900)", WHOLE(1, VALLE_MOST_FRAMES) },
    { "input_prompt_length", "seconds to which the voice is cut or repeated; 0 is all (default: up to 6)",
      NUMBER(0, VALLE_LONGEST_SECONDS) },
    { "repetition_penalty", "ar+nar: divides a code's logit for each use (default 1)", NUMBER(0.01, 100) },
    { "repetition_penalty_decay", "ar+nar: and by its distance to this power (default 0)", NUMBER(-2, 2) },
    { "length_penalty", "ar+nar: divides the stop's logit by the length to this power (default 0)",
      NUMBER(-2, 2) },
    { "max_steps", "nar-len: steps of demasking (default 50)", WHOLE(1, 500) },
    { "minimum_cfg_strength", "nar-len: the least guidance for those (default 2.5)", NUMBER(0, 100) },
    { "duration_padding", "nar-len: factor on the predicted length (default 1.05)", NUMBER(0.5, 2) },
    { "sampling_scores_masked_only", "nar-len: 1 leaves settled frames alone (default 0)", WHOLE(0, 1) },
    { "sampling_scores_remask", "nar-len: 1 masks a few more in each step (default 0)", WHOLE(0, 1) },
    { "task", "denoising: ns removes the noise, and sr the speech (default ns)", CHOICE(2, "ns|sr") },
    { 0 },
};
/* clang-format on */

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

const family VALLE_FAMILY = {
    .name = "vall-e",
    .settings = SETTINGS,
    .extension = ".sft",
    .architecture = "vall-e",
    .recognises = valle_recognises,
    .parts = PARTS,
    .part_models = PART_MODELS,
    .is_large = true,
    .catalogue = &CATALOGUE,
    .convert = valle_convert,
    .speech = &(const speech_family){ open_model, close_model, valle_begin, valle_say, valle_read,
                                      valle_end, valle_clone, .transcribe = valle_transcribe,
                                      .denoises = true, .languages = VALLE_LANGUAGES,
                                      .longest_clip_seconds = VALLE_LONGEST_SECONDS },
};
