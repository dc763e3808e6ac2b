/* Bytes that grow. A lack of memory sticks, so a run of additions needs one check. */
#ifndef UTTER_SERVER_BYTES_H
#define UTTER_SERVER_BYTES_H

#include "server/problem.h"

typedef struct {
    char *data; /* with a terminator, unless it is NULL */
    size_t size, capacity;
    bool failed;
} bytes;

/* Returns the place of `size` more bytes, or NULL. */
char *bytes_extend(bytes *b, size_t size);

void bytes_add(bytes *b, const void *data, size_t size);
void bytes_print(bytes *b, const char *format, ...) PRINTF_AT(2);
void bytes_add_base64(bytes *b, const void *data, size_t size);

void bytes_drop_first(bytes *b, size_t size);

/* Takes the value. NULL counts as a lack of memory. */
void bytes_add_json(bytes *b, json_t *value);

static inline const char *bytes_text(const bytes *b)
{
    return b->size ? b->data : "";
}

static inline bool bytes_whole(const bytes *b, problem *p)
{
    return !b->failed || no_memory(p);
}

void bytes_free(bytes *b);

#endif
