/* Whisper (Radford et al. 2022): speech in 99 languages to its words, or to English.
 *
 *   samples ─ features.c ─▶ mel ─ network.c, decoding.c ─▶ tokens ─ transcription.c ─▶ segments
 *                                                            └─ alignment.c ─▶ the times of words
 */
#include "models/whisper/whisper.h"

#include <stdlib.h>

#include "family/catalogue.h"
#include "generate/language_model.h"
#include "models/whisper/decoding.h"
#include "models/whisper/features.h"
#include "models/whisper/transcription.h"

static const utter_setting SETTINGS[] = {
    { "temperature", NUMBER(0, 1), DEFAULT(0, "of the first try; 0 takes the likeliest token") },
    { "temperature_increment_on_fallback", NUMBER(0, 1),
      DEFAULT(0.2, "for each further try, up to 1; 0 is none") },
    { "compression_ratio_threshold", NUMBER(0, 1000),
      DEFAULT(2.4, "try again if the text compresses better") },
    { "logprob_threshold", NUMBER(-1000, 0), DEFAULT(-1, "try again if the mean is lower") },
    { "no_speech_threshold", NUMBER(0, 1),
      DEFAULT(0.6, "above this, an unlikely text counts as silence") },
    { "condition_on_previous_text", WHOLE(0, 1),
      DEFAULT(1, "each window sees the text before it") },
    { 0 },
};

/* clang-format off */
static const release RELEASES[] = {
    { "whisper-base", "openai/whisper-base", .bytes = 293000000 },
    { "whisper-base.en", "openai/whisper-base.en", .bytes = 293000000 },
    { "whisper-large-v2", "openai/whisper-large-v2", .bytes = 6176000000 },
    { "whisper-large-v3", "openai/whisper-large-v3", .bytes = 3090000000 },
    { "whisper-large-v3-turbo", "openai/whisper-large-v3-turbo", .bytes = 1621000000 },
    { "whisper-medium", "openai/whisper-medium", .bytes = 3058000000 },
    { "whisper-medium.en", "openai/whisper-medium.en", .bytes = 3058000000 },
    { "whisper-small", "openai/whisper-small", .bytes = 969000000 },
    { "whisper-small.en", "openai/whisper-small.en", .bytes = 969000000 },
    { "whisper-tiny", "openai/whisper-tiny", .bytes = 154000000 },
    { "whisper-tiny.en", "openai/whisper-tiny.en", .bytes = 154000000 },
    { 0 },
};
/* clang-format on */

static utter_status open_model(const model_source *from, listening_model **out)
{
    whisper *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->shared;
    TRY(bpe_from_json_bare(from->paths[LM_PART_TOKENIZER], &m->tokenizer));
    TRY(whisper_config_read(&m->config, from, m->tokenizer));
    m->shared = (listening_model){ WHISPER_RATE, m->config.languages,
                                   .translates = m->config.is_multilingual };
    return whisper_network_load(m, from);
}

static void close_model(listening_model *model)
{
    whisper *m = (whisper *)model;
    whisper_network_free(m);
    bpe_free(m->tokenizer);
    free(m);
}

const family WHISPER_FAMILY = {
    .name = "whisper",
    .settings = SETTINGS,
    .model_type = "whisper",
    .parts = LM_PARTS,
    .optional_parts = PART_BIT(LM_PART_GENERATION),
    .part_file = lm_part_file,
    .is_large = true,
    .catalogue = &(const catalogue){ "mul", RELEASES },
    .listening = &(const listening_family){ open_model, close_model, whisper_begin, whisper_hear,
                                            whisper_end },
};
