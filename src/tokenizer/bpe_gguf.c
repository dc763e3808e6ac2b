#include <stdlib.h>
#include <string.h>

#include "tokenizer/bpe_vocabulary.h"

#define KEY_MODEL "tokenizer.ggml.model"
#define KEY_SPLIT "tokenizer.ggml.pre"
#define KEY_TOKENS "tokenizer.ggml.tokens"
#define KEY_TYPES "tokenizer.ggml.token_type"
#define KEY_MERGES "tokenizer.ggml.merges"
#define KEY_NFC "utter.tokenizer.nfc"
#define NEOX_PADDING "<|padding|>"

/* llama.cpp's names for GPT-2's way of splitting text. */
static bool is_known_split(const char *name)
{
    static const char *const known[] = { "olmo", "mpt", "gpt-2", "default" };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(name, known[i]) == 0) return true;
    return false;
}

static utter_status check_kind(const weight_file *file)
{
    const char *model = weights_string(file, KEY_MODEL), *split = weights_string(file, KEY_SPLIT);
    if (!model)
        return fail(UTTER_EFORMAT, "%s holds no tokenizer; name one as the part tokenizer=PATH",
                    weights_path(file));
    if (strcmp(model, "gpt2") == 0 && (!split || is_known_split(split))) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "%s has a tokenizer of the kind \"%.64s\", which utter lacks; name the model's "
                "tokenizer.json as the part tokenizer=PATH",
                weights_path(file), strcmp(model, "gpt2") ? model : split);
}

/* llama.cpp's first converter left out the tokens that GPT-NeoX's tokenizer adds to its ordinary
 * ones: runs of 24 down to 2 spaces. The models write those tokens, and never learnt another
 * spelling. */
enum { NEOX_ORDINARY_TOKENS = 50254, NEOX_SPACE_RUNS = 23 };

static bool lacks_space_runs(const bpe_lists *lists)
{
    return lists->token_count == NEOX_ORDINARY_TOKENS && !lists->types &&
           lists->tokens[1].size == strlen(NEOX_PADDING) &&
           memcmp(lists->tokens[1].data, NEOX_PADDING, lists->tokens[1].size) == 0;
}

static void add_space_runs(bpe_lists *lists, byte_string *tokens, int32_t *types)
{
    static const char spaces[] = "                        ";
    for (size_t id = 0; id < NEOX_ORDINARY_TOKENS; id++)
        types[id] = id < 2 ? BPE_SPECIAL : BPE_ORDINARY;
    for (size_t run = NEOX_SPACE_RUNS + 1; run >= 2; run--, lists->token_count++) {
        tokens[lists->token_count] = (byte_string){ spaces, run };
        types[lists->token_count] = BPE_ADDED;
    }
    lists->types = types;
}

/* Both arrays have room for the runs of spaces. The merges come first in `strings`. */
static utter_status build(const weight_file *file, bpe_lists lists, byte_string *strings,
                          int32_t *types, bpe **out)
{
    byte_string *tokens = strings + lists.merge_count;
    TRY(weights_strings(file, KEY_TOKENS, tokens));
    TRY(weights_strings(file, KEY_MERGES, strings));
    lists.tokens = tokens;
    lists.merges = strings;
    if (weights_array_length(file, KEY_TYPES)) {
        TRY(weights_integers(file, KEY_TYPES, types));
        lists.types = types;
    }
    if (lacks_space_runs(&lists)) add_space_runs(&lists, tokens, types);
    const utter_status status = bpe_from_lists(&lists, out);
    if (status != UTTER_OK && status != UTTER_ENOMEM)
        error_set("%s: %s", weights_path(file), utter_last_error());
    return status;
}

utter_status bpe_from_gguf(const weight_file *file, bool nfc, bpe **out)
{
    *out = NULL;
    TRY(check_kind(file));
    double composes = nfc;
    weights_number(file, KEY_NFC, &composes);
    const bpe_lists lists = { .token_count = weights_array_length(file, KEY_TOKENS),
                              .merge_count = weights_array_length(file, KEY_MERGES),
                              .nfc = composes != 0 };
    const size_t type_count = weights_array_length(file, KEY_TYPES);
    if (lists.token_count > BPE_MAX_TOKENS || lists.merge_count > BPE_MAX_TOKENS)
        return fail(UTTER_ELIMIT, "%s has over %d tokens or merges; check that it is a model",
                    weights_path(file), BPE_MAX_TOKENS);
    if (type_count && type_count != lists.token_count)
        return fail(UTTER_EFORMAT, "%s has %zu tokens but %zu types; convert the model again",
                    weights_path(file), lists.token_count, type_count);

    const size_t most_tokens = lists.token_count + NEOX_SPACE_RUNS;
    byte_string *strings = calloc(lists.merge_count + most_tokens, sizeof *strings);
    int32_t *types = calloc(most_tokens, sizeof *types);
    const utter_status status =
        strings && types ? build(file, lists, strings, types, out) : fail_memory();
    free(strings);
    free(types);
    return status;
}

utter_status bpe_to_gguf(const bpe *b, size_t rows, gguf_writer *out)
{
    if (b->pattern || b->ignore_merges || b->begin_token != NO_TOKEN)
        return fail(
            UTTER_EUNSUPPORTED,
            "utter cannot convert a tokenizer with a pattern of its own, ignore_merges or a "
            "beginning-of-text token; use the model as it is");
    bpe_lists lists;
    buffer storage = { 0 };
    const utter_status status = bpe_to_lists(b, rows, &lists, &storage);
    if (status == UTTER_OK) {
        gguf_put_string(out, KEY_MODEL, "gpt2");
        gguf_put_string(out, KEY_SPLIT, "olmo");
        gguf_put_strings(out, KEY_TOKENS, lists.tokens, lists.token_count);
        gguf_put_integers(out, KEY_TYPES, lists.types, lists.token_count);
        gguf_put_strings(out, KEY_MERGES, lists.merges, lists.merge_count);
        gguf_put_bool(out, "tokenizer.ggml.add_bos_token", false);
        gguf_put_bool(out, KEY_NFC, lists.nfc);
    }
    buffer_free(&storage);
    return status;
}
