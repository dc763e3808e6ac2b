#include "models/whisper/config.h"

#include <string.h>

#include "family/config.h"
#include "generate/language_model.h"

enum { MAX_LAYERS = 128, MAX_WIDTH = 1 << 13, MAX_HIDDEN = 1 << 15, MAX_POSITIONS = 1 << 13 };
enum { MULTILINGUAL_VOCABULARY = 51865 }; /* The models for English have one token fewer. */

#define AT(member) CONFIG_MEMBER(whisper_config, member)

/* ---- config.json ----------------------------------------------------------------------------- */

/* clang-format off */
static const config_key KEYS[] = {
    { AT(encoder.width), CONFIG_REQUIRED, 1, MAX_WIDTH, NULL, { "d_model" } },
    { AT(encoder.layers), CONFIG_REQUIRED, 1, MAX_LAYERS, NULL, { "encoder_layers" } },
    { AT(encoder.heads), CONFIG_REQUIRED, 1, MAX_WIDTH, NULL, { "encoder_attention_heads" } },
    { AT(encoder.hidden), CONFIG_REQUIRED, 1, MAX_HIDDEN, NULL, { "encoder_ffn_dim" } },
    { AT(decoder.layers), CONFIG_REQUIRED, 1, MAX_LAYERS, NULL, { "decoder_layers" } },
    { AT(decoder.heads), CONFIG_REQUIRED, 1, MAX_WIDTH, NULL, { "decoder_attention_heads" } },
    { AT(decoder.hidden), CONFIG_REQUIRED, 1, MAX_HIDDEN, NULL, { "decoder_ffn_dim" } },
    { AT(vocabulary), CONFIG_REQUIRED, 1, BPE_MAX_TOKENS, NULL, { "vocab_size" } },
    { AT(bands), 80, 16, 256, NULL, { "num_mel_bins" } },
    { AT(audio_positions), 1500, 8, MAX_POSITIONS, NULL, { "max_source_positions" } },
    { AT(text_positions), 448, 16, MAX_POSITIONS, NULL, { "max_target_positions" } },
};
/* clang-format on */

static const config_fixed FIXED[] = {
    { "activation_function", "gelu", .feature = "activation" },
    { "scale_embedding", .number = false, "option" },
    { "quantization_config", .number = NAN, "option" },
    { 0 },
};
static const config_table TABLE = { KEYS, COUNT_OF(KEYS), config_invalid, FIXED };

/* Completes a shape that has its layers, heads and hidden width. */
static bool complete_shape(transformer_shape *s, int width)
{
    const transformer_shape given = *s;
    *s = multi_head_shape(width, width / given.heads);
    s->layers = given.layers;
    s->hidden = given.hidden;
    s->epsilon = 1e-5f;
    s->activation = ACTIVATION(ACT_GELU);
    s->no_key_bias = true;
    s->fits_fp16 = true; /* The maker runs the whole model in fp16. */
    return width % given.heads == 0 && s->head_dim <= MAX_HEAD_DIM;
}

/* A list in generation_config.json replaces that of config.json. */
static utter_status read_token_list(const whisper_config *c, const json_t *root, const char *key,
                                    const char *path, token_list *list)
{
    if (!config_get(root, key)) return UTTER_OK;
    list->count = 0;
    TRY(config_append_ids(root, key, path, MOST_SUPPRESSED, list->ids, &list->count));
    for (int i = 0; i < list->count; i++)
        if (list->ids[i] < 0 || list->ids[i] >= c->vocabulary) return config_invalid(path, key);
    return UTTER_OK;
}

static utter_status read_suppressed(whisper_config *c, const json_t *root, const char *path)
{
    TRY(read_token_list(c, root, "suppress_tokens", path, &c->suppressed));
    return read_token_list(c, root, "begin_suppress_tokens", path, &c->suppressed_first);
}

static utter_status read_config(void *config, json_t *root, const char *path)
{
    whisper_config *c = config;
    config_set_defaults(&TABLE, c);
    TRY(config_read_json(&TABLE, c, root, path));
    const int width = c->encoder.width;
    if (!complete_shape(&c->encoder, width)) return config_invalid(path, "encoder_attention_heads");
    if (!complete_shape(&c->decoder, width)) return config_invalid(path, "decoder_attention_heads");
    c->decoder.context_width = width;
    c->decoder.context_heads = c->decoder.heads;
    c->is_multilingual = c->vocabulary >= MULTILINGUAL_VOCABULARY;
    return read_suppressed(c, root, path);
}

/* ---- generation_config.json ------------------------------------------------------------------ */

static const config_key GENERATION_KEYS[] = {
    { AT(latest_first_time), 50, 0, MAX_POSITIONS, NULL, { "max_initial_timestamp_index" } },
    { AT(is_multilingual), 0, 0, 1, NULL, { "is_multilingual" } },
};
static const config_table GENERATION_TABLE = { GENERATION_KEYS, COUNT_OF(GENERATION_KEYS),
                                               config_unusable, NULL };

static bool lists_head(const json_t *pairs, int layer, int head)
{
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        if (json_array_size(pair) == 2 && json_integer_value(json_array_get(pair, 0)) == layer &&
            json_integer_value(json_array_get(pair, 1)) == head)
            return true;
    }
    return false;
}

/* Takes the listed heads that the decoder has: a distilled model may keep its teacher's list. With
 * no list it takes the later half of the layers, as the maker does. */
static void choose_alignment_heads(whisper_config *c, const json_t *pairs)
{
    const transformer_shape *s = &c->decoder;
    for (int layer = 0; layer < s->layers; layer++)
        for (int head = 0; head < s->heads && c->alignment_head_count < MOST_ALIGNMENT_HEADS;
             head++)
            if (pairs ? lists_head(pairs, layer, head) : layer >= s->layers / 2)
                c->alignment_heads[c->alignment_head_count++] = (alignment_head){ layer, head };
}

static utter_status read_generation(void *config, json_t *root, const char *path)
{
    whisper_config *c = config;
    TRY(config_read_json(&GENERATION_TABLE, c, root, path));
    const json_t *pairs = config_get(root, "alignment_heads");
    if (json_array_size(pairs) > MOST_ALIGNMENT_HEADS)
        return config_unusable(path, "alignment_heads");
    choose_alignment_heads(c, pairs);
    return read_suppressed(c, root, path);
}

/* ---- The tokenizer --------------------------------------------------------------------------- */

static int32_t find_token(const bpe *tokenizer, const char *text)
{
    return bpe_find(tokenizer, text, strlen(text));
}

/* The token for no speech has had two names, but one place. */
static bool find_special_tokens(whisper_config *c, const bpe *tokenizer)
{
    special_tokens *t = &c->tokens;
    t->end = find_token(tokenizer, "<|endoftext|>");
    t->start = find_token(tokenizer, "<|startoftranscript|>");
    t->translate = find_token(tokenizer, "<|translate|>");
    t->transcribe = find_token(tokenizer, "<|transcribe|>");
    t->previous = find_token(tokenizer, "<|startofprev|>");
    t->no_timestamps = find_token(tokenizer, "<|notimestamps|>");
    t->no_speech = t->no_timestamps - 1;
    t->first_time = t->no_timestamps + 1;
    return 0 < t->end && t->end < t->start && t->start + 1 < t->translate &&
           t->translate < t->transcribe && t->transcribe < t->previous &&
           t->previous < t->no_speech && t->first_time + c->audio_positions + 1 == c->vocabulary;
}

/* Their tokens are such as "<|en|>", which is the first. */
static bool list_languages(whisper_config *c, const bpe *tokenizer)
{
    c->language_count = c->is_multilingual ? c->tokens.translate - c->tokens.start - 1 : 1;
    if (c->language_count > MOST_LANGUAGES) return false;
    for (int i = 0; i < c->language_count; i++) {
        size_t size;
        const char *token = bpe_token_bytes(tokenizer, c->tokens.start + 1 + i, &size);
        if (size <= strlen("<||>") || size - strlen("<||>") >= LANGUAGE_BYTES) return false;
        c->languages[i] = memcpy(c->language_codes[i], token + 2, size - strlen("<||>"));
    }
    return true;
}

utter_status whisper_config_read(whisper_config *c, const model_source *from, const bpe *tokenizer)
{
    const char *rules = from->paths[LM_PART_GENERATION];
    config_set_defaults(&GENERATION_TABLE, c);
    TRY(config_parse_file(from->paths[LM_PART_CONFIG], read_config, c));
    if (rules) TRY(config_parse_file(rules, read_generation, c));
    if (!c->alignment_head_count) choose_alignment_heads(c, NULL);
    if (find_special_tokens(c, tokenizer) && list_languages(c, tokenizer)) return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s lacks the special tokens of this Whisper model; use the tokenizer published "
                "with the model",
                from->paths[LM_PART_TOKENIZER]);
}
