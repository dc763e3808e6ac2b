#include "family/alphabet.h"

#include <string.h>
#include <unicode/unorm2.h>

#include "text/phonemes/english.h"
#include "text/unicode.h"

#define TIES U"\u0361\u035C\u203F"

/* Other ways to write a sound. No symbol's spelling leads back to it. */
static const struct {
    UChar32 symbol;
    const char *spelling;
} SPELLINGS[] = {
    { U'ʣ', "dz" }, { U'ʤ', "dʒ" }, { U'ʥ', "dʑ" },   { U'ꭦ', "dʐ" }, { U'ʦ', "ts" },
    { U'ʧ', "tʃ" }, { U'ʨ', "tɕ" }, { U'ꭧ', "tʂ" }, { U'ʩ', "fŋ" },   { U'ʪ', "ls" },
    { U'ʫ', "lz" }, { U'ɚ', "əɹ" }, { U'ɝ', "ɜɹ" },   { U'ɫ', "l" },    { U'ᵊ', "ə" },
    { U'ᵻ', "ɪ" },  { U'g', "ɡ" },  { U'\'', "ˈ" },
};

typedef struct {
    const speech_request *request;
    const speech_model *model;
    symbol_test has;
    buffer *out;
} speller;

static utter_status warn_of(const speech_request *r, UChar32 c)
{
    missing_symbols *m = r->missing;
    if (m->count == MOST_MISSING_SYMBOLS) return UTTER_OK;
    for (int i = 0; i < m->count; i++)
        if (m->at[i] == c) return UTTER_OK;
    m->at[m->count++] = c;

    char symbol[U8_MAX_LENGTH + 1] = "";
    size_t size = 0;
    if (u_isgraph(c)) U8_APPEND_UNSAFE(symbol, size, c);
    return speech_warn(r,
                       "the model has no symbol \"%s%s\" (U+%04X), so its sound is missing; write "
                       "that another way%s",
                       unicode_is(c, U_GC_M_MASK) ? "◌" : "", symbol, (unsigned)c,
                       m->count == MOST_MISSING_SYMBOLS ? ". No more such symbols are named" : "");
}

/* Appends a symbol's other spelling, or its letter and its last accent, or else nothing. */
static utter_status append_respelling(UChar32 c, buffer *respelling)
{
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++)
        if (SPELLINGS[i].symbol == c) return buffer_printf(respelling, "%s", SPELLINGS[i].spelling);

    UChar units[2 * U16_MAX_LENGTH];
    UErrorCode error = U_ZERO_ERROR;
    const UNormalizer2 *nfc = unorm2_getNFCInstance(&error);
    const int32_t length = unorm2_getRawDecomposition(nfc, c, units, COUNT_OF(units), &error);
    if (U_FAILURE(error)) return unicode_fail(error);
    for (int32_t i = 0; i < length;) {
        U16_NEXT(units, i, length, c);
        TRY(unicode_append(respelling, c));
    }
    return UTTER_OK;
}

/* Recurses into a respelling. A letter has at most four accents to take off. */
static utter_status append_symbol(const speller *s, UChar32 c)
{
    if (s->has(s->model, c) || u_isUWhiteSpace(c)) return unicode_append(s->out, c);
    if (unicode_among(c, TIES)) return UTTER_OK;

    buffer respelling = { 0 };
    utter_status status = append_respelling(c, &respelling);
    const bool is_respelled = respelling.size > 0;
    for (const char *p = buffer_text(&respelling); status == UTTER_OK && *p;)
        status = append_symbol(s, unicode_next(&p));
    buffer_free(&respelling);
    if (status != UTTER_OK || is_respelled) return status;
    TRY(warn_of(s->request, c));
    return unicode_append(s->out, c);
}

/* Takes a symbol, or two tied ones for which the model has a ligature. */
static UChar32 take_symbol(const speller *s, const char **ipa)
{
    const UChar32 first = unicode_next(ipa);
    const char *after_tie = *ipa;
    if (!*after_tie || !unicode_among(unicode_next(&after_tie), TIES) || !*after_tie) return first;
    const UChar32 second = unicode_next(&after_tie);
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++) {
        const char *p = SPELLINGS[i].spelling;
        if (unicode_next(&p) != first || unicode_next(&p) != second) continue;
        if (!s->has(s->model, SPELLINGS[i].symbol)) break;
        *ipa = after_tie;
        return SPELLINGS[i].symbol;
    }
    return first;
}

static utter_status append_ipa(const speller *s, const char *ipa, const char *end)
{
    while (ipa < end)
        TRY(append_symbol(s, take_symbol(s, &ipa)));
    return UTTER_OK;
}

utter_status alphabet_respell(const speech_request *request, const speech_model *model,
                              symbol_test has, const char *espeak_voice, const char *text,
                              buffer *out)
{
    const speller s = { request, model, has, out };
    buffer_set_size(out, 0);
    if (request->phonemes) return append_ipa(&s, text, text + strlen(text));
    for (const char *open, *close; (open = strstr(text, "[[")) && (close = strstr(open, "]]"));) {
        TRY(buffer_append(out, text, open + 2 - text));
        TRY(append_ipa(&s, open + 2, close));
        text = close;
    }
    TRY(buffer_append(out, text, strlen(text)));
    return request->raw ? UTTER_OK : english_respell(espeak_voice, out);
}

utter_status alphabet_check_letters(const speech_request *request, const speech_model *model,
                                    symbol_test has, const char *text)
{
    while (*text) {
        const UChar32 c = unicode_next(&text);
        if (u_isalnum(c) && !has(model, c)) TRY(warn_of(request, c));
    }
    return UTTER_OK;
}
