/* A tokenizer from flat lists, which is where every token and merge is checked, and back. */
#include <stdio.h>
#include <string.h>

#include "text/unicode.h"
#include "tokenizer/bpe_vocabulary.h"

/* ---- The byte-mapped alphabet ---------------------------------------------------------------- */

/* The alphabet in which vocabularies spell bytes. A visible Latin-1 character stands for its own
 * byte, and U+0100 onward for the other 68 bytes in order, so that no token holds a space. */
enum {
    DELETE = 0x7F,
    NO_BREAK_SPACE = 0xA0,
    SOFT_HYPHEN = 0xAD,
    /* The letters for the three stretches of invisible bytes. */
    FOR_NUL = 0x100,
    FOR_DELETE = FOR_NUL + ' ' + 1,
    FOR_SOFT_HYPHEN = FOR_DELETE + NO_BREAK_SPACE - DELETE + 1,
};

static UChar32 letter_of(uint8_t byte)
{
    if (byte <= ' ') return FOR_NUL + byte;
    if (byte >= DELETE && byte <= NO_BREAK_SPACE) return FOR_DELETE + byte - DELETE;
    return byte == SOFT_HYPHEN ? FOR_SOFT_HYPHEN : byte;
}

/* The byte that a letter spells. For any other character, letter_of() of the result gives a
 * different character. */
static uint8_t byte_of(UChar32 letter)
{
    if (letter == FOR_SOFT_HYPHEN) return SOFT_HYPHEN;
    return (uint8_t)(letter >= FOR_DELETE ? letter - FOR_DELETE + DELETE : letter);
}

/* Appends at most two bytes of UTF-8 for each byte. */
static utter_status alphabet_spell(byte_string bytes, buffer *spelling)
{
    for (size_t i = 0; i < bytes.size; i++)
        TRY(unicode_append(spelling, letter_of((uint8_t)bytes.data[i])));
    return UTTER_OK;
}

/* Undoes alphabet_spell(), into room for spelling.size bytes. False if anything is outside the
 * alphabet. */
static bool alphabet_read(byte_string spelling, char *bytes, size_t *size)
{
    *size = 0;
    for (size_t at = 0; at < spelling.size;) {
        UChar32 letter;
        U8_NEXT(spelling.data, at, spelling.size, letter);
        const uint8_t byte = byte_of(letter);
        if (letter_of(byte) != letter) return false;
        bytes[(*size)++] = (char)byte;
    }
    return true;
}

/* ---- From lists ------------------------------------------------------------------------------ */

#define fail_entry(kind, index, fault)                                                             \
    fail(UTTER_EFORMAT, "the tokenizer is damaged (" kind " %zu " fault "); download it again",    \
         index)

static bool looks_special(byte_string token)
{
    return token.size > 4 && memcmp(token.data, "<|", 2) == 0 &&
           memcmp(token.data + token.size - 2, "|>", 2) == 0;
}

/* Whether a token is a "[PADn]" filler. Converters have given those every type. */
static bool is_padding(byte_string token, size_t id)
{
    char padding[32];
    return token.size > 4 && token.data[0] == '[' &&
           (size_t)snprintf(padding, sizeof padding, "[PAD%zu]", id) == token.size &&
           memcmp(token.data, padding, token.size) == 0;
}

/* One converter of 2023 called every token ordinary. */
static bool types_tell_something(const bpe_lists *lists)
{
    for (size_t id = 0; lists->types && id < lists->token_count; id++)
        if (lists->types[id] != BPE_ORDINARY) return true;
    return false;
}

static int32_t type_of(const bpe_lists *lists, size_t id)
{
    if (lists->tokens[id].size == 0 || is_padding(lists->tokens[id], id)) return BPE_UNUSED;
    if (!lists->types) return looks_special(lists->tokens[id]) ? BPE_SPECIAL : BPE_ORDINARY;
    const int32_t type = lists->types[id];
    return type == BPE_SPECIAL || type == BPE_ADDED || type == BPE_UNUSED ? type : BPE_ORDINARY;
}

/* A raw vocabulary has a token for the space or for some other byte that the alphabet respells. */
static bool is_raw(const bpe_lists *lists)
{
    for (size_t id = 0; id < lists->token_count; id++) {
        char byte;
        size_t size;
        if (lists->tokens[id].size == 1 && type_of(lists, id) == BPE_ORDINARY &&
            !alphabet_read(lists->tokens[id], &byte, &size))
            return true;
    }
    return false;
}

/* Cutting a token out must leave whole characters, and composed text must be able to hold it. */
static utter_status check_whole(byte_string token, size_t id, bool composed, buffer *scratch)
{
    if (token.size > BPE_MAX_ADDED_BYTES)
        return fail(UTTER_ELIMIT, "added token %zu is over %d bytes; use a model within that limit",
                    id, BPE_MAX_ADDED_BYTES);
    if (bpe_valid_size(token) < token.size) return fail_entry("added token", id, "is not UTF-8");
    if (!composed) return UTTER_OK;

    buffer_set_size(scratch, 0);
    TRY(bpe_compose(token, scratch));
    if (scratch->size == token.size && memcmp(scratch->data, token.data, token.size) == 0)
        return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED, "added token %zu is not in NFC; respell it in that form", id);
}

static utter_status add_tokens(bpe *b, const bpe_lists *lists, bool raw, buffer *scratch)
{
    for (size_t id = 0; id < lists->token_count; id++) {
        const byte_string token = lists->tokens[id];
        char *bytes = vocabulary_next_bytes(b);
        int32_t type = type_of(lists, id);
        size_t size = 0;
        if (type == BPE_ORDINARY && !raw) {
            if (alphabet_read(token, bytes, &size)) {
                vocabulary_add_token(b, type, size);
                continue;
            }
            if (lists->types) return fail_entry("token", id, "is not in the byte-level alphabet");
            type = BPE_ADDED; /* as only added tokens are stored in plain text */
        }
        if (type == BPE_SPECIAL || type == BPE_ADDED)
            TRY(check_whole(token, id, type == BPE_ADDED && lists->nfc, scratch));
        if (type != BPE_UNUSED) memcpy(bytes, token.data, size = token.size);
        vocabulary_add_token(b, type, size);
    }
    return vocabulary_index(b);
}

static utter_status add_merge(bpe *b, byte_string merge, size_t rank, buffer *scratch)
{
    const char *space = merge.size ? memchr(merge.data, ' ', merge.size) : NULL;
    if (!space) return fail_entry("merge", rank, "is not a pair");
    const byte_string left = { merge.data, (size_t)(space - merge.data) };
    const byte_string right = { space + 1, merge.size - left.size - 1 };

    buffer_set_size(scratch, 0);
    TRY(buffer_reserve(scratch, merge.size));
    size_t left_size, right_size;
    if (!alphabet_read(left, scratch->data, &left_size) ||
        !alphabet_read(right, scratch->data + left_size, &right_size))
        return fail_entry("merge", rank, "is not in the byte-level alphabet");
    if (!vocabulary_add_merge(b, (byte_string){ scratch->data, left_size + right_size }, left_size))
        return fail_entry("merge", rank, "needs a token that is missing");
    return UTTER_OK;
}

static utter_status measure(const bpe_lists *lists, size_t *bytes)
{
    if (lists->token_count == 0)
        return fail(UTTER_EFORMAT, "the tokenizer has no tokens; download it again");
    if (lists->token_count > BPE_MAX_TOKENS || lists->merge_count > BPE_MAX_TOKENS)
        return fail(UTTER_ELIMIT,
                    "the tokenizer has over %d tokens or merges; use a model within that limit",
                    BPE_MAX_TOKENS);
    *bytes = 0;
    for (size_t id = 0; id < lists->token_count; id++) {
        if (lists->tokens[id].size > BPE_MAX_FILE - *bytes)
            return fail(UTTER_ELIMIT, "the tokens are over %d MiB; use a model within that limit",
                        BPE_MAX_FILE >> 20);
        *bytes += lists->tokens[id].size;
    }
    return UTTER_OK;
}

static utter_status build(const bpe_lists *lists, bool may_be_raw, bpe **out)
{
    *out = NULL;
    size_t bytes;
    bpe *b;
    TRY(measure(lists, &bytes));
    TRY(vocabulary_new(lists->token_count, bytes, lists->merge_count, &b));
    b->nfc = lists->nfc;

    buffer scratch = { 0 };
    utter_status status = add_tokens(b, lists, may_be_raw && is_raw(lists), &scratch);
    for (size_t i = 0; status == UTTER_OK && i < lists->merge_count; i++)
        status = add_merge(b, lists->merges[i], i, &scratch);
    buffer_free(&scratch);
    if (status == UTTER_OK)
        *out = b;
    else
        bpe_free(b);
    return status;
}

utter_status bpe_from_lists(const bpe_lists *lists, bpe **out)
{
    bpe_lists told = *lists;
    if (!types_tell_something(lists)) told.types = NULL;
    return build(&told, true, out);
}

utter_status bpe_from_spelled_lists(const bpe_lists *lists, bpe **out)
{
    return build(lists, false, out);
}

/* ---- To lists -------------------------------------------------------------------------------- */

static int32_t padded_type(const bpe *b, size_t id)
{
    return id < b->token_count ? b->types[id] : BPE_UNUSED;
}

static utter_status write_token(const bpe *b, size_t id, buffer *out)
{
    const int32_t type = padded_type(b, id);
    if (type == BPE_UNUSED) return buffer_printf(out, "[PAD%zu]", id);
    const byte_string token = vocabulary_token(b, (int32_t)id);
    if (type == BPE_ORDINARY) return alphabet_spell(token, out);
    return buffer_append(out, token.data, token.size);
}

static utter_status write_merge(const bpe *b, size_t rank, buffer *out)
{
    TRY(alphabet_spell(vocabulary_token(b, b->merges[rank].left), out));
    TRY(buffer_append(out, " ", 1));
    return alphabet_spell(vocabulary_token(b, b->merges[rank].right), out);
}

/* The storage holds the strings of tokens and merges, then the types, then the text. */
utter_status bpe_to_lists(const bpe *b, size_t least_count, bpe_lists *lists, buffer *storage)
{
    if (least_count > BPE_MAX_TOKENS)
        return fail(UTTER_ELIMIT, "the vocabulary is over %d tokens; use a model within that limit",
                    BPE_MAX_TOKENS);
    const size_t tokens = MAX(b->token_count, least_count), count = tokens + b->merge_count;
    const size_t text_start = count * sizeof(byte_string) + tokens * sizeof(int32_t);
    TRY(buffer_reserve(storage, text_start));
    buffer_set_size(storage, text_start);
    for (size_t i = 0; i < count; i++) {
        const size_t start = storage->size;
        TRY(i < tokens ? write_token(b, i, storage) : write_merge(b, i - tokens, storage));
        ((byte_string *)storage->data)[i].size = storage->size - start;
    }

    /* Only now has the storage stopped moving. */
    byte_string *strings = (byte_string *)storage->data;
    int32_t *types = (int32_t *)(strings + count);
    const char *text = storage->data + text_start;
    for (size_t i = 0; i < count; text += strings[i++].size)
        strings[i].data = text;
    for (size_t id = 0; id < tokens; id++)
        types[id] = padded_type(b, id);
    *lists = (bpe_lists){ strings, types, tokens, strings + tokens, b->merge_count, b->nfc };
    return UTTER_OK;
}
