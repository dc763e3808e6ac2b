#include "models/piper/symbols.h"

#include <string.h>
#include <unicode/uscript.h>

#include "text/unicode.h"

static utter_status append_ids(buffer *ids, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const int32_t id = (int32_t)json_integer_value(json_array_get(list, i));
        TRY(buffer_append(ids, &id, sizeof id));
    }
    return UTTER_OK;
}

/* The longest vowel cluster that starts here, or else one code point. */
static size_t symbol_length(const piper_config *c, const char *text)
{
    const size_t first = utf8_length(*text);
    for (size_t size = strnlen(text, c->longest_cluster); size > first; size--)
        if (json_object_getn(c->clusters, text, size)) return size;
    return first;
}

/* Voices that read letters were mostly trained on lower case alone. */
static const json_t *find_symbol(const piper_config *c, const char *symbol, size_t length)
{
    const json_t *ids = json_object_getn(c->symbol_ids, symbol, length);
    if (ids || c->espeak_voice) return ids;
    char lower[4];
    return json_object_getn(c->symbol_ids, lower, unicode_lower(symbol, lower));
}

/* Every table has ids for "g" and "ʦ", but espeak-ng writes "ɡ" and "ts" in nearly all languages,
 * so the voices have not learnt them. */
bool piper_has_symbol(const piper_config *c, UChar32 symbol)
{
    if (c->espeak_voice && unicode_among(symbol, U"gʦ")) return false;
    char bytes[U8_MAX_LENGTH];
    size_t size = 0;
    U8_APPEND_UNSAFE(bytes, size, symbol);
    return find_symbol(c, bytes, size) || json_object_getn(c->replacements, bytes, size);
}

static utter_status replace_symbols(const piper_config *c, const char *text, buffer *symbols)
{
    for (size_t size; *text; text += size) {
        size = utf8_length(*text);
        const json_t *list = json_object_getn(c->replacements, text, size);
        if (!list) TRY(buffer_append(symbols, text, size));
        for (size_t i = 0; i < json_array_size(list); i++)
            TRY(buffer_printf(symbols, "%s", json_string_value(json_array_get(list, i))));
    }
    return UTTER_OK;
}

utter_status piper_symbols(const piper_config *c, const char *text, buffer *symbols)
{
    buffer decomposed = { 0 };
    utter_status status = unicode_decompose(text, &decomposed);
    if (status == UTTER_OK) status = replace_symbols(c, buffer_text(&decomposed), symbols);
    buffer_free(&decomposed);
    return status;
}

utter_status piper_ids(const piper_config *c, const char **text, int limit, buffer *ids)
{
    const json_t *pad = json_object_get(c->symbol_ids, "_");
    buffer_set_size(ids, 0);
    TRY(append_ids(ids, json_object_get(c->symbol_ids, "^")));
    TRY(append_ids(ids, pad));
    const size_t bare = ids->size;

    const char *at = *text, *after_space = NULL;
    size_t size_at_space = 0;
    for (int symbols = 0; *at && symbols < limit;) {
        const size_t length = symbol_length(c, at);
        if (*at == ' ') {
            after_space = at + 1;
            size_at_space = ids->size;
        }
        const json_t *known = find_symbol(c, at, length);
        at += length;
        if (!known) continue;
        TRY(append_ids(ids, known));
        TRY(append_ids(ids, pad));
        symbols++;
    }
    if (*at && after_space) {
        at = after_space;
        buffer_set_size(ids, size_at_space);
    }
    *text = at;

    if (ids->size > bare) return append_ids(ids, json_object_get(c->symbol_ids, "$"));
    buffer_set_size(ids, 0);
    return UTTER_OK;
}

static size_t take_frames(const int32_t **frames, size_t ids)
{
    size_t sum = 0;
    while (ids--)
        sum += *(*frames)++;
    return sum;
}

utter_status piper_time_symbols(const piper_config *c, const speech_request *request,
                                byte_string symbols, const int32_t *frames, size_t ids)
{
    const char *voice = request->phonemes ? NULL : c->espeak_voice;
    const size_t pad = json_array_size(json_object_get(c->symbol_ids, "_"));
    const size_t start = json_array_size(json_object_get(c->symbol_ids, "^"));
    const int32_t *end = frames + ids;
    TRY(speech_time(request, voice, (byte_string){ 0 }, take_frames(&frames, start + pad)));
    for (size_t at = 0; at < symbols.size;) {
        const byte_string symbol = { symbols.data + at, symbol_length(c, symbols.data + at) };
        const json_t *known = find_symbol(c, symbol.data, symbol.size);
        const size_t own = known ? MIN(json_array_size(known) + pad, (size_t)(end - frames)) : 0;
        TRY(speech_time(request, voice, symbol, take_frames(&frames, own)));
        at += symbol.size;
    }
    return speech_time(request, voice, (byte_string){ 0 }, take_frames(&frames, end - frames));
}

/* ---- Arabic ---------------------------------------------------------------------------------- */

#define VOWEL_MARKS U"\u064B\u064C\u064D\u064E\u064F\u0650\u0652" /* with sukun, for no vowel */
#define LONG_VOWELS U"\u0622\u0627\u0648\u0649\u064A\u0671"       /* which need no mark */

/* In marked text nine consonants in ten have a mark, or six if sukun and the endings are left out.
 * In plain text one in fifty has. */
#define LEAST_MARKED 0.4

typedef struct {
    size_t consonants, marks;
} tally;

static tally take_word(const char **text)
{
    tally word = { 0 };
    for (UChar32 c; **text && unicode_is(c = unicode_next(text), U_GC_L_MASK | U_GC_M_MASK);) {
        const bool is_arabic = unicode_is(c, U_GC_LO_MASK) && uscript_hasScript(c, USCRIPT_ARABIC);
        word.consonants += is_arabic && !unicode_among(c, LONG_VOWELS);
        word.marks += unicode_among(c, VOWEL_MARKS);
    }
    return word;
}

utter_status piper_require_vowel_marks(const char *espeak_voice, const char *text)
{
    if (strcmp(espeak_voice, "ar") != 0) return UTTER_OK;
    tally all = { 0 };
    for (const char *rest = text; *rest;) {
        const tally word = take_word(&rest);
        if (word.consonants < 2) continue; /* espeak-ng knows those, and writers leave them bare. */
        all.consonants += word.consonants;
        all.marks += word.marks;
    }
    if ((double)all.marks >= LEAST_MARKED * (double)all.consonants) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "this voice needs Arabic with its vowel marks (tashkeel), and \"%s\" lacks them; "
                "add them first, with a diacritiser such as libtashkeel",
                quotation(text).text);
}
