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

/* Borrowed bytes. No zero follows them, and they need not be UTF-8. */
typedef struct {
    const char *data;
    size_t size;
} byte_string;

/* Makes room for `more` bytes after the data, in amortised constant time. */
utter_status buffer_reserve(buffer *b, size_t more);
utter_status buffer_append(buffer *b, const void *bytes, size_t size);
utter_status buffer_printf(buffer *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets the size, which may grow into reserved room. */
void buffer_set_size(buffer *b, size_t size);
void buffer_drop_first(buffer *b, size_t count);
void buffer_free(buffer *b);

/* The data as a string, even if there is none. */
static inline const char *buffer_text(const buffer *b)
{
    return b->data ? b->data : "";
}

/* A list of names is a buffer in which a zero byte ends each name. Gives the name after `name`, the
 * first after NULL, and NULL after the last. */
const char *next_name(const buffer *names, const char *name);
bool has_name(const buffer *names, const char *wanted);

/* A new string for the caller to free, or NULL when out of memory. */
char *string_printf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Ignores the case of ASCII letters. */
bool string_ends_with(const char *text, const char *ending);

/* The decimal mark is a point, whatever the host program's locale. Gives NaN for other text. */
utter_status parse_number(const char *text, double *value);

/* The first words of a line of UTF-8, by which a user can find it. */
typedef struct {
    char text[48];
} short_text;
short_text quotation(const char *text);

/* The part of a path after its last slash. */
const char *base_name(const char *path);

/* The path of `file` in the same folder as `path`, as from string_printf(). */
char *path_beside(const char *path, const char *file);

/* Counts the values in JSON text, to limit them before parsing, which takes over a hundred bytes
 * for each. Every value but the outermost follows a comma or an opening bracket. */
static inline size_t json_count_values(byte_string text)
{
    size_t count = 1;
    bool in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        i += in_string && c == '\\';
        in_string ^= c == '"';
        count += !in_string && (c == ',' || c == '[' || c == '{');
    }
    return count;
}

#endif
