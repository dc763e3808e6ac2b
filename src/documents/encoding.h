/* A whole document's bytes to UTF-8. */
#ifndef UTTER_DOCUMENTS_ENCODING_H
#define UTTER_DOCUMENTS_ENCODING_H

#include "text/unicode.h"

/* Whether a text that starts with this byte can only have the byte-order mark of UTF-16 or -32. */
static inline bool starts_wide_text(char first)
{
    return (uint8_t)first >= 0xFE;
}

/* Replaces the bytes with their UTF-8. The encoding is `given`, unless that is NULL; or else that
 * of a byte-order mark; or else UTF-8 if the bytes are valid, since tools convert a file and leave
 * its declaration; or else that of an XML declaration or a <meta>. `name` is for messages. */
utter_status decode_text(buffer *text, const char *given, const char *name);

#endif
