#include "text/clean.h"

#include <unicode/unorm2.h>

enum {
    ESCAPE = 0x1B,
    SOFT_HYPHEN = 0xAD,
    FIRST_JOINING_SCRIPT = 0x600, /* Arabic; the Indic scripts follow */
    ZERO_WIDTH_SPACE = 0x200B,
    NON_JOINER = 0x200C,
    JOINER = 0x200D,
    LINE_SEPARATOR = 0x2028,
    PARAGRAPH_SEPARATOR = 0x2029,
    KEYCAP = 0x20E3,
    FIRST_PRESENTATION_FORM = 0xFB00, /* ligatures, and full-width and mathematical letters */
    OBJECT_REPLACEMENT = 0xFFFC,
    REPLACEMENT = 0xFFFD,
};

static void put(cleaned *out, UChar32 c)
{
    out->at[out->length++] = c;
}

static bool is_invisible(UChar32 c)
{
    return unicode_is(c, U_GC_C_MASK) || c == KEYCAP || c == OBJECT_REPLACEMENT ||
           c == REPLACEMENT || u_hasBinaryProperty(c, UCHAR_DEFAULT_IGNORABLE_CODE_POINT);
}

/* Unicode's own "Emoji" property also takes in digits, '#' and '*'. */
static bool is_emoji(UChar32 c)
{
    if (unicode_among(c, U"©®™‼⁉")) return false;
    return u_hasBinaryProperty(c, UCHAR_EXTENDED_PICTOGRAPHIC) ||
           u_hasBinaryProperty(c, UCHAR_EMOJI_PRESENTATION);
}

/* In Persian and the Indic scripts a joiner is part of the spelling. */
static bool takes_joiner(UChar32 c)
{
    return c >= FIRST_JOINING_SCRIPT && unicode_is(c, U_GC_L_MASK | U_GC_M_MASK) &&
           !is_invisible(c) && !is_emoji(c);
}

static bool is_presentation_form(UChar32 c)
{
    return unicode_among(c, U"Ĳĳ‼⁇⁈⁉") || (c >= FIRST_PRESENTATION_FORM && u_isalnum(c));
}

static UChar32 straightened(UChar32 c)
{
    if (unicode_among(c, U"‘’‚‛ʼ´")) return '\'';
    if (unicode_among(c, U"“”„‟")) return '"';
    return unicode_among(c, U"‐‑") ? '-' : c;
}

static utter_status put_plain_form(cleaned *out, UChar32 c)
{
    UChar plain[CLEANED_MAX - 1];
    UErrorCode error = U_ZERO_ERROR;
    const UNormalizer2 *nfkc = unorm2_getNFKCInstance(&error);
    const int32_t length = unorm2_getDecomposition(nfkc, c, plain, COUNT_OF(plain), &error);
    if (U_FAILURE(error)) return unicode_fail(error);
    if (length < 0) put(out, c);
    for (int32_t i = 0; i < length;) {
        U16_NEXT(plain, i, length, c);
        put(out, c);
    }
    return UTTER_OK;
}

static void put_white_space(cleaned *out, UChar32 c)
{
    if (c == PARAGRAPH_SEPARATOR) put(out, '\n');
    put(out, c == '\n' || c == LINE_SEPARATOR || c == PARAGRAPH_SEPARATOR ? '\n' : ' ');
}

static utter_status put_visible(cleaner *state, UChar32 c, cleaned *out)
{
    if (state->needs_space && u_isalnum(c)) put(out, ' ');
    state->needs_space = false;
    if (c > '~' && is_presentation_form(c)) return put_plain_form(out, c);
    put(out, c > '~' ? straightened(c) : c);
    return UTTER_OK;
}

/* ECMA-48: an escape and "[", then digits and signs, and last a letter or the like. */
static bool is_in_escape(cleaner *state, UChar32 previous, UChar32 c)
{
    const bool starts = previous == ESCAPE && c == '[';
    const bool goes_on = state->in_escape && c > ' ' && c <= '~';
    state->in_escape = starts || (goes_on && c < '@');
    return starts || goes_on;
}

utter_status clean_prose(cleaner *state, UChar32 c, cleaned *out)
{
    const UChar32 previous = state->previous;
    state->previous = c;
    out->length = 0;
    if (is_in_escape(state, previous, c)) return UTTER_OK;
    if (c >= ' ' && c <= '~') return put_visible(state, c, out);
    if (c == '\n' && previous == SOFT_HYPHEN) return UTTER_OK; /* The word goes on. */

    if (u_isUWhiteSpace(c))
        put_white_space(out, c);
    else if (c == ZERO_WIDTH_SPACE || is_emoji(c))
        state->needs_space = true;
    else if ((c == JOINER || c == NON_JOINER) && takes_joiner(previous))
        put(out, c);
    else if (!is_invisible(c))
        return put_visible(state, c, out);
    return UTTER_OK;
}

void clean_phonemes(UChar32 c, cleaned *out)
{
    out->length = 0;
    if (u_isUWhiteSpace(c))
        put_white_space(out, c);
    else if (!is_invisible(c))
        put(out, c);
}
