/* Unicode forms of valid UTF-8. */
#ifndef UTTER_TEXT_UNICODE_H
#define UTTER_TEXT_UNICODE_H

#include "base/buffer.h"

/* Appends the text with every accent as a code point of its own (NFD). */
utter_status unicode_decompose(const char *text, buffer *out);

/* Bytes in the code point that starts with this byte. */
static inline size_t utf8_length(char first)
{
    const unsigned char c = (unsigned char)first;
    return c < 0xC0 ? 1 : c < 0xE0 ? 2 : c < 0xF0 ? 3 : 4;
}

#endif
