/* The tokenizers package's tokenizer.json, for a BPE of bytes or of letters. As in transformers,
 * the file's settings for truncation and padding have no effect. */
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "tokenizer/bpe_vocabulary.h"
#include "weights/json.h"
#include "weights/table.h"

/* A token is one JSON value, and its merge up to three. */
enum { MOST_VALUES = 5 * BPE_MAX_TOKENS };
enum { MOST_PATTERN_BYTES = 1024 };

#define fail_field(name) fail_damaged("no valid \"%s\"", name)
#define fail_feature(format, ...)                                                                  \
    fail(UTTER_EUNSUPPORTED,                                                                       \
         "utter lacks " format "; use a model with a byte-level tokenizer like GPT-NeoX's",        \
         __VA_ARGS__)

/* ---- Bytes, by way of lists ------------------------------------------------------------------ */

/* The strings point into the JSON tree. */
typedef struct {
    bpe_lists lists;
    byte_string *tokens, *merges;
    int32_t *types;
    const char *pattern; /* The next four fields are as in struct bpe. */
    bool pattern_only, ignore_merges;
    json_int_t begin_token;
} reader;

static byte_string string_of(const json_t *value)
{
    return (byte_string){ json_string_value(value), json_string_length(value) };
}

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

static const char *type_of(const json_t *part)
{
    const char *type = json_string_value(json_object_get(part, "type"));
    return type ? type : "none";
}

static utter_status check_type(const json_t *root, const char *key, const char *wanted)
{
    const char *type = type_of(json_object_get(root, key));
    return strcmp(type, wanted) == 0 ? UTTER_OK : fail_feature("the %s \"%s\"", key, type);
}

static utter_status check_optional(const json_t *root, const char *key, const char *wanted)
{
    return is_absent(json_object_get(root, key)) ? UTTER_OK : check_type(root, key, wanted);
}

/* Each of the keys, which end with NULL, must be absent, false, 0 or empty. */
static utter_status check_off(const json_t *part, const char *const *keys)
{
    for (; *keys; keys++) {
        const json_t *value = json_object_get(part, *keys);
        if (json_is_true(value) || json_number_value(value) != 0 || json_string_length(value))
            return fail_feature("the option \"%s\"", *keys);
    }
    return UTTER_OK;
}

static bool has_type(const json_t *part, const char *type)
{
    return strcmp(type_of(part), type) == 0;
}

/* The step before ByteLevel: SmolLM2's Digits, or the Split of Llama 3 and Qwen. */
static utter_status read_pattern(reader *r, const json_t *step)
{
    if (has_type(step, "Digits")) {
        r->pattern =
            json_is_true(json_object_get(step, "individual_digits")) ? "\\p{N}" : "\\p{N}+";
        return UTTER_OK;
    }
    if (!has_type(step, "Split")) return fail_feature("the pre_tokenizer \"%s\"", type_of(step));
    const char *behavior = json_string_value(json_object_get(step, "behavior"));
    if (!behavior) return fail_field("behavior");
    if (strcmp(behavior, "Isolated") != 0) return fail_feature("the behavior \"%s\"", behavior);
    r->pattern = json_string_value(json_object_get(json_object_get(step, "pattern"), "Regex"));
    if (!r->pattern) return fail_feature("a \"%s\" with no Regex", "Split");
    return check_off(step, (const char *[]){ "invert", NULL });
}

static utter_status read_pre_tokenizer(reader *r, const json_t *step)
{
    const json_t *steps = json_object_get(step, "pretokenizers");
    if (has_type(step, "Sequence") && json_array_size(steps) == 2) {
        TRY(read_pattern(r, json_array_get(steps, 0)));
        step = json_array_get(steps, 1);
    }
    if (!has_type(step, "ByteLevel"))
        return fail_feature("the pre_tokenizer \"%s\"", type_of(step));
    r->pattern_only = json_is_false(json_object_get(step, "use_regex"));
    if (r->pattern_only && !r->pattern)
        return fail_feature("the option \"%s\": false", "use_regex");
    return check_off(step, (const char *[]){ "add_prefix_space", NULL });
}

/* ByteLevel changes no id. A template may hold the text, and one special token before it. */
static utter_status read_post_processor(reader *r, const json_t *step)
{
    const json_t *steps = json_object_get(step, "processors");
    if (json_array_size(steps) == 2 && has_type(json_array_get(steps, 0), "ByteLevel"))
        step = json_array_get(steps, 1);
    if (is_absent(step) || has_type(step, "ByteLevel")) return UTTER_OK;

    const json_t *parts = json_object_get(step, "single");
    const size_t count = json_array_size(parts);
    const json_t *first = json_object_get(json_array_get(parts, 0), "SpecialToken");
    const char *token = json_string_value(json_object_get(first, "id"));
    const json_t *entry =
        json_object_get(json_object_get(step, "special_tokens"), token ? token : "");
    const json_t *ids = json_object_get(entry, "ids"), *id = json_array_get(ids, 0);
    const bool begins =
        json_array_size(ids) == 1 && json_is_integer(id) && json_integer_value(id) >= 0;
    if (!has_type(step, "TemplateProcessing") || count != (begins ? 2 : 1) ||
        !json_object_get(json_array_get(parts, count - 1), "Sequence"))
        return fail_feature("the post_processor \"%s\"", type_of(step));
    if (begins) r->begin_token = json_integer_value(id);
    return UTTER_OK;
}

static utter_status read_features(reader *r, const json_t *root)
{
    const json_t *model = json_object_get(root, "model");
    if (!json_is_object(model)) return fail_field("model");
    if (json_object_get(model, "type"))
        TRY(check_type(root, "model", "BPE")); /* not in old files */
    if (json_is_true(json_object_get(model, "byte_fallback")))
        return fail_feature("SentencePiece's option \"%s\"", "byte_fallback");
    TRY(check_off(model, (const char *[]){ "dropout", "continuing_subword_prefix",
                                           "end_of_word_suffix", NULL }));
    r->ignore_merges = json_is_true(json_object_get(model, "ignore_merges"));

    TRY(read_pre_tokenizer(r, json_object_get(root, "pre_tokenizer")));
    TRY(check_optional(root, "normalizer", "NFC"));
    TRY(check_optional(root, "decoder", "ByteLevel"));
    return read_post_processor(r, json_object_get(root, "post_processor"));
}

static utter_status count_id(reader *r, const json_t *id)
{
    if (!json_is_integer(id) || json_integer_value(id) < 0) return fail_field("id");
    if (json_integer_value(id) >= BPE_MAX_TOKENS)
        return fail_limit("the vocabulary is over %d tokens", BPE_MAX_TOKENS);
    r->lists.token_count = MAX(r->lists.token_count, (size_t)json_integer_value(id) + 1);
    return UTTER_OK;
}

/* An added token may repeat an entry of the vocabulary. */
static utter_status set_token(reader *r, const json_t *number, byte_string text, int32_t type)
{
    const size_t id = (size_t)json_integer_value(number);
    const byte_string old = r->tokens[id];
    if (old.data && (old.size != text.size || memcmp(old.data, text.data, text.size) != 0))
        return fail_damaged("two tokens have the id %zu", id);
    r->tokens[id] = text;
    r->types[id] = type;
    return UTTER_OK;
}

static bool is_ascii(byte_string text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] & 0x80) return false;
    return true;
}

static utter_status read_added(reader *r, const json_t *token)
{
    const byte_string text = string_of(json_object_get(token, "content"));
    if (!text.size) return fail_field("content");
    TRY(check_off(token, (const char *[]){ "single_word", "lstrip", "rstrip", NULL }));

    /* We find special tokens before NFC and the others after it. Published files often say
     * otherwise of ASCII tokens, for which it matters only if an accent follows. */
    const bool special = json_is_true(json_object_get(token, "special"));
    const json_t *normalized = json_object_get(token, "normalized");
    if (r->lists.nfc && normalized && json_is_true(normalized) == special && !is_ascii(text))
        return fail_feature("the option \"normalized\": %s for the token \"%.64s\"",
                            special ? "true" : "false", text.data);
    return set_token(r, json_object_get(token, "id"), text, special ? BPE_SPECIAL : BPE_ADDED);
}

static utter_status read_tokens(reader *r, json_t *vocabulary, const json_t *added)
{
    if (!json_object_size(vocabulary)) return fail_field("vocab");
    if (!is_absent(added) && !json_is_array(added)) return fail_field("added_tokens");

    const char *text;
    const json_t *id, *token;
    size_t i;
    json_object_foreach(vocabulary, text, id)
        TRY(count_id(r, id));
    json_array_foreach(added, i, token)
        TRY(count_id(r, json_object_get(token, "id")));

    /* An id that the file leaves out stays empty, and so unused. */
    r->lists.tokens = r->tokens = calloc(r->lists.token_count + 1, sizeof *r->tokens);
    r->lists.types = r->types = calloc(r->lists.token_count + 1, sizeof *r->types);
    if (!r->tokens || !r->types) return fail_memory();
    json_object_foreach(vocabulary, text, id)
        TRY(set_token(r, id, (byte_string){ text, strlen(text) }, BPE_ORDINARY));
    json_array_foreach(added, i, token)
        TRY(read_added(r, token));
    return UTTER_OK;
}

/* Newer files give a merge as two strings, which this replaces with the older form, one string. */
static utter_status join_pair(json_t *merges, size_t rank)
{
    const json_t *pair = json_array_get(merges, rank);
    const char *left = json_string_value(json_array_get(pair, 0));
    const char *right = json_string_value(json_array_get(pair, 1));
    if (!left || !right || json_array_size(pair) != 2)
        return fail_damaged("merge %zu is not a pair", rank);
    if (json_array_set_new(merges, rank, json_sprintf("%s %s", left, right))) return fail_memory();
    return UTTER_OK;
}

static utter_status read_merges(reader *r, json_t *merges)
{
    if (!json_is_array(merges)) return fail_field("merges");
    r->lists.merge_count = json_array_size(merges);
    r->lists.merges = r->merges = calloc(r->lists.merge_count + 1, sizeof *r->merges);
    if (!r->merges) return fail_memory();
    for (size_t rank = 0; rank < r->lists.merge_count; rank++) {
        if (!json_is_string(json_array_get(merges, rank))) TRY(join_pair(merges, rank));
        r->merges[rank] = string_of(json_array_get(merges, rank));
    }
    return UTTER_OK;
}

static utter_status read_lists(reader *r, const json_t *root)
{
    TRY(read_features(r, root));
    r->lists.nfc = !is_absent(json_object_get(root, "normalizer"));
    const json_t *model = json_object_get(root, "model");
    TRY(read_tokens(r, json_object_get(model, "vocab"), json_object_get(root, "added_tokens")));
    return read_merges(r, json_object_get(model, "merges"));
}

static utter_status set_features(bpe *b, const reader *r)
{
    if (r->begin_token >= (json_int_t)b->token_count) return fail_field("special_tokens");
    b->begin_token = (int32_t)r->begin_token;
    b->ignore_merges = r->ignore_merges;
    return r->pattern ? bpe_set_pattern(b, r->pattern, r->pattern_only) : UTTER_OK;
}

utter_status bpe_set_pattern(bpe *b, const char *pattern, bool alone)
{
    b->pattern_only = alone;
    if (strlen(pattern) > MOST_PATTERN_BYTES)
        return fail_limit("the pattern is over %d bytes", MOST_PATTERN_BYTES);

    UErrorCode error = U_ZERO_ERROR;
    UText utf8 = UTEXT_INITIALIZER;
    utext_openUTF8(&utf8, pattern, -1, &error);
    b->pattern = uregex_openUText(&utf8, 0, NULL, &error);
    utext_close(&utf8);
    return U_SUCCESS(error) ? UTTER_OK : fail_feature("the pattern \"%.64s\"", pattern);
}

static utter_status read_file(const char *path, bool is_bare, bpe **out)
{
    *out = NULL;
    json_t *root = NULL;
    reader r = { .begin_token = NO_TOKEN };
    utter_status status = json_tokenizer_read(path, BPE_MAX_FILE, MOST_VALUES, &root);
    if (status == UTTER_OK && is_bare) json_object_del(root, "post_processor");
    if (status == UTTER_OK) status = read_lists(&r, root);
    if (status == UTTER_OK) status = bpe_from_spelled_lists(&r.lists, out);
    if (status == UTTER_OK) status = set_features(*out, &r);
    if (status != UTTER_OK) {
        bpe_free(*out);
        *out = NULL;
    }
    free(r.tokens);
    free(r.types);
    free(r.merges);
    json_decref(root);
    trim_heap(); /* The tree was many times the tokenizer's size, in small blocks. */
    return status == UTTER_OK ? status : fail(status, "%s: %s", path, utter_last_error());
}

utter_status bpe_from_json(const char *path, bpe **out)
{
    return read_file(path, false, out);
}

utter_status bpe_from_json_bare(const char *path, bpe **out)
{
    return read_file(path, true, out);
}

/* ---- Letters --------------------------------------------------------------------------------- */

typedef struct {
    const char *text;
    bool is_added;
} entry;

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static utter_status set_entry(entry *entries, size_t count, const json_t *id, entry e)
{
    if (!json_is_integer(id) || (size_t)json_integer_value(id) >= count || !*e.text)
        return fail_damaged("the token \"%.64s\" has no valid id", e.text);
    entries[json_integer_value(id)] = e;
    return UTTER_OK;
}

static utter_status add_tokens(bpe *b, const json_t *root, entry *entries, size_t count)
{
    const char *text;
    const json_t *value;
    size_t i;
    json_object_foreach(json_object_get(json_object_get(root, "model"), "vocab"), text, value)
        TRY(set_entry(entries, count, value, (entry){ text, false }));
    json_array_foreach(json_object_get(root, "added_tokens"), i, value)
        TRY(set_entry(entries, count, json_object_get(value, "id"),
                      (entry){ text_at(value, "content"), true }));

    while (count && !entries[count - 1].text)
        count--;
    for (const entry *e = entries; e < entries + count; e++) {
        const size_t size = e->text ? strlen(e->text) : 0;
        if (size) memcpy(vocabulary_next_bytes(b), e->text, size);
        vocabulary_add_token(b, !size ? BPE_UNUSED : e->is_added ? BPE_ADDED : BPE_ORDINARY, size);
    }
    return vocabulary_index(b);
}

/* A merge is "left right", or in newer files a list of the two. */
static utter_status add_merge(bpe *b, const json_t *merge, buffer *joined)
{
    const char *left = json_string_value(json_is_array(merge) ? json_array_get(merge, 0) : merge);
    const char *right = json_string_value(json_array_get(merge, 1));
    const size_t size = left ? strcspn(left, " ") : 0;
    if (size && left[size]) right = left + size + 1;
    buffer_set_size(joined, 0);
    if (size && right) TRY(buffer_printf(joined, "%.*s%s", (int)size, left, right));
    if (joined->size > size &&
        vocabulary_add_merge(b, (byte_string){ joined->data, joined->size }, size))
        return UTTER_OK;
    return fail_damaged("merge %zu is not a pair of tokens", b->merge_count);
}

static utter_status read_tree(const json_t *root, bpe **out)
{
    /* more than all the tokens' bytes */
    const size_t bytes = json_dumpb(root, NULL, 0, JSON_COMPACT);
    if (bytes == 0) return fail_memory();
    const json_t *model = json_object_get(root, "model"),
                 *merges = json_object_get(model, "merges");
    if (strcmp(text_at(json_object_get(root, "pre_tokenizer"), "type"), "Whitespace") != 0 ||
        json_is_object(json_object_get(root, "normalizer")) || !json_is_array(merges))
        return fail(UTTER_EUNSUPPORTED,
                    "this is not a BPE tokenizer of characters, with the pre-tokenizer "
                    "Whitespace and no normalizer; give the one that the model was trained with");
    const size_t count = json_object_size(json_object_get(model, "vocab")) +
                         json_array_size(json_object_get(root, "added_tokens"));
    TRY(vocabulary_new(count, bytes, json_array_size(merges), out));

    entry *entries = calloc(count + 1, sizeof *entries);
    utter_status status = entries ? add_tokens(*out, root, entries, count) : fail_memory();
    free(entries);
    buffer joined = { 0 };
    for (size_t i = 0; status == UTTER_OK && i < json_array_size(merges); i++)
        status = add_merge(*out, json_array_get(merges, i), &joined);
    buffer_free(&joined);
    TRY(status);

    const char *unknown = text_at(model, "unk_token");
    (*out)->of_letters = true;
    (*out)->unknown = *unknown ? bpe_find(*out, unknown, strlen(unknown)) : NO_TOKEN;
    return (*out)->unknown != NO_TOKEN ? UTTER_OK : fail_field("unk_token");
}

utter_status bpe_of_letters(const json_t *root, bpe **out)
{
    *out = NULL;
    const utter_status status = read_tree(root, out);
    if (status == UTTER_OK) return UTTER_OK;
    bpe_free(*out);
    *out = NULL;
    return status;
}
