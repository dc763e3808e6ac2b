/* Text in memory, read whole or a line at a time. It is valid UTF-8. That of a file or stdin has
 * lost its byte order mark and has LF for CRLF, so that the editor that saved it does not matter.
 */
#ifndef UTTER_CLI_TEXT_H
#define UTTER_CLI_TEXT_H

#include "input.h"

enum { MOST_TEXT_BYTES = 100000000 };

/* Start from zero, and free it even after a failure. */
typedef struct {
    char *bytes; /* with a terminator, once anything has been read or appended */
    size_t size, capacity;
} text;

int text_append(text *t, const char *bytes, size_t size);
void text_free(text *t);

/* Removes the last byte if it is this one. */
bool text_drop_final(text *t, char byte);

/* True if there are words or -f. */
bool text_is_given(const request *r);

/* The words, the file of -f, or else stdin. */
int text_read(const request *r, size_t most_bytes, text *t);
int text_read_file(const char *path, text *t);

typedef struct {
    input input;
    const char *unread; /* the rest of the input's last block */
    size_t unread_size;
    size_t number; /* of the last line, from 1 */
    bool ended;
} line_reader;

/* Replaces the text with the next line and its newline. It is empty at the end. */
int text_read_line(line_reader *reader, text *line);

#endif
