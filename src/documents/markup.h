/* Whole documents to scripts. The text is valid UTF-8 with a terminator somewhere after it, and may
 * start with a byte-order mark. */
#ifndef UTTER_DOCUMENTS_MARKUP_H
#define UTTER_DOCUMENTS_MARKUP_H

#include <string.h>

#include "text/script.h"

enum { MOST_DOCUMENT_BYTES = 16 << 20 };

static inline size_t byte_order_mark_size(byte_string text)
{
    return text.size >= 3 && text.data[0] == '\xEF' && text.data[1] == '\xBB' &&
                   text.data[2] == '\xBF'
               ? 3
               : 0;
}

/* The start of the line after this one, whichever way that ends; or the terminator. */
static inline const char *next_text_line(const char *p)
{
    p += strcspn(p, "\r\n");
    return p + (p[0] == '\r' && p[1] == '\n' ? 2 : *p != '\0');
}

/* CommonMark, with GitHub's tables, tasks and strike-through. Front matter is left out. */
utter_status markdown_read(byte_string text, script *out);

/* HTML or XHTML, or any stretch of it. `offset` is its place in the source. */
utter_status html_read(byte_string text, size_t offset, script *out);

/* The words of SRT or WebVTT subtitles. */
utter_status captions_read(byte_string text, script *out);

typedef struct {
    utter_status (*find)(const void *user, const char *name, int *index);
    const void *user;
    int first; /* the voice outside all elements */
} voice_list;

utter_status ssml_read(byte_string text, const voice_list *voices, script *out);

#endif
