/* A queue that takes bytes, however they are divided, and gives code points. It checks the UTF-8,
 * drops a byte-order mark and makes every line end '\n'. */
#ifndef UTTER_TEXT_UTF8_DECODER_H
#define UTTER_TEXT_UTF8_DECODER_H

#include "text/origin.h"

/* Starts zeroed. */
typedef struct {
    buffer text; /* checked UTF-8, unread from `read` on */
    size_t read;
    size_t forgotten;               /* bytes that came before `text` */
    uint8_t partial[U8_MAX_LENGTH]; /* a code point whose last bytes have not come */
    int partial_size;
    UChar32 previous, last_read; /* 0 at the start */
    size_t line_breaks;
    bool has_text;       /* other than white space */
    const char *refusal; /* once set, every write fails */
} utf8_decoder;

/* On failure, what came before the fault can still be read. */
utter_status utf8_decoder_write(utf8_decoder *in, const char *bytes, size_t size);

/* Fails if the text stops inside a code point, or was only white space. */
utter_status utf8_decoder_end(utf8_decoder *in);

/* The next code point and its place among all the bytes, or 0 if all have been read. */
UChar32 utf8_decoder_next(utf8_decoder *in, span *source);

void utf8_decoder_free(utf8_decoder *in);

#endif
