/* Unicode forms of valid UTF-8. */
#ifndef UTTER_TEXT_UNICODE_H
#define UTTER_TEXT_UNICODE_H

#include "base/buffer.h"

#include <unicode/uchar.h>

/* A run of code points, where an index must count characters. */
typedef struct {
    const UChar32 *at;
    size_t length;
} code_points;

/* Appends the text with every accent as a code point of its own (NFD). */
utter_status unicode_decompose(const char *text, buffer *out);

/* Appends the text with its accents composed (NFC). */
utter_status unicode_compose(const char *text, buffer *out);

/* Whether any bytes are the text, as it is or in NFC or NFD. False when out of memory. */
bool unicode_spells(const char *bytes, const char *text);

/* Whether the text has a letter or a mark that IPA uses and ordinary spelling does not. */
bool has_ipa_symbol(byte_string text);

/* Appends one code point as UTF-8. */
utter_status unicode_append(buffer *out, UChar32 c);

/* Appends to an array of UChar32 so that it stays composed (NFC). */
utter_status unicode_append_composed(buffer *points, UChar32 c);

/* Returns the code point at *text and moves past it. */
UChar32 unicode_next(const char **text);

/* Moves *text, which must be after a code point, back over it, and returns it. */
UChar32 unicode_previous(const char **text);

/* The failure for an ICU error. */
utter_status unicode_fail(UErrorCode error);

/* `categories` is a union of ICU's U_GC_*_MASK. */
static inline bool unicode_is(UChar32 c, uint32_t categories)
{
    return (U_GET_GC_MASK(c) & categories) != 0;
}

/* Whether c is in a set such as U"abc". */
static inline bool unicode_among(UChar32 c, const uint_least32_t *set)
{
    while (*set && *set != (uint_least32_t)c)
        set++;
    return *set != 0;
}

/* Writes the lower case of the code point that starts the text, and returns its bytes. */
size_t unicode_lower(const char *text, char lower[4]);

/* Bytes in the code point that starts with this byte. */
static inline size_t utf8_length(char first)
{
    const unsigned char c = (unsigned char)first;
    return c < 0xC0 ? 1 : c < 0xE0 ? 2 : c < 0xF0 ? 3 : 4;
}

#endif
