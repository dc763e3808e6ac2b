/* A growing run of bytes, for text and for arrays. */
#ifndef UTTER_BASE_BUFFER_H
#define UTTER_BASE_BUFFER_H

#include "base/common.h"
#include "base/error.h"

/* Starts zeroed. Once it has memory, a zero byte follows the data, so text is a C string. */
typedef struct {
    char *data;
    size_t size, capacity;
} buffer;

/* Makes room for `more` bytes after the data, in amortised constant time. */
utter_status buffer_reserve(buffer *b, size_t more);
utter_status buffer_append(buffer *b, const void *bytes, size_t size);
utter_status buffer_printf(buffer *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets the size, which may grow into reserved room. */
void buffer_set_size(buffer *b, size_t size);
void buffer_free(buffer *b);

/* The data as a string, even if there is none. */
static inline const char *buffer_text(const buffer *b)
{
    return b->data ? b->data : "";
}

/* A new string for the caller to free, or NULL when out of memory. */
char *string_printf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Ignores the case of ASCII letters. */
bool string_ends_with(const char *text, const char *ending);

#endif
