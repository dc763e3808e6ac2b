#include "tokenizer/bpe_letters.h"

#include <stdlib.h>
#include <string.h>

#include "tokenizer/bpe_vocabulary.h"
#include "weights/table.h"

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
    const size_t bytes = json_dumpb(root, NULL, 0, JSON_COMPACT); /* more than all tokens have */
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
    return (*out)->unknown != NO_TOKEN ? UTTER_OK : fail_damaged("no valid \"%s\"", "unk_token");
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
