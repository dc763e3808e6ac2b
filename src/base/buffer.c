#include "base/buffer.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/machine.h"

utter_status buffer_reserve(buffer *b, size_t more)
{
    if (more > SIZE_MAX / 4 - b->size) return fail_memory();
    const size_t needed = b->size + more + 1;
    if (b->data && needed <= b->capacity) return UTTER_OK;

    const size_t capacity = MAX(needed, b->capacity + b->capacity / 2);
    char *data = realloc(b->data, capacity);
    if (!data) return fail_memory();
    data[b->size] = '\0';
    b->data = data;
    b->capacity = capacity;
    return UTTER_OK;
}

void buffer_set_size(buffer *b, size_t size)
{
    b->size = size;
    if (b->data) b->data[size] = '\0';
}

utter_status buffer_append(buffer *b, const void *bytes, size_t size)
{
    TRY(buffer_reserve(b, size));
    if (size) memcpy(b->data + b->size, bytes, size);
    buffer_set_size(b, b->size + size);
    return UTTER_OK;
}

static utter_status append_formatted(buffer *b, const char *format, va_list args)
{
    va_list measured;
    va_copy(measured, args);
    const int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    if (length < 0) return fail_memory();

    TRY(buffer_reserve(b, (size_t)length));
    b->size += (size_t)vsnprintf(b->data + b->size, (size_t)length + 1, format, args);
    return UTTER_OK;
}

utter_status buffer_printf(buffer *b, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const utter_status status = append_formatted(b, format, args);
    va_end(args);
    return status;
}

void buffer_drop_first(buffer *b, size_t count)
{
    if (count) memmove(b->data, b->data + count, b->size - count);
    buffer_set_size(b, b->size - count);
}

void buffer_free(buffer *b)
{
    free(b->data);
    *b = (buffer){ 0 };
}

bool has_name(const buffer *names, const char *wanted)
{
    for (const char *name = NULL; (name = next_name(names, name));)
        if (strcmp(name, wanted) == 0) return true;
    return false;
}

char *string_printf(const char *format, ...)
{
    buffer b = { 0 };
    va_list args;
    va_start(args, format);
    append_formatted(&b, format, args); /* On failure b.data stays NULL. */
    va_end(args);
    return b.data;
}

bool string_ends_with(const char *text, const char *ending)
{
    const size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && strcasecmp(text + length - tail, ending) == 0;
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_beside(const char *path, const char *file)
{
    return string_printf("%.*s%s", (int)(base_name(path) - path), path, file);
}

const char *next_name(const buffer *names, const char *name)
{
    const size_t at = name ? (size_t)(name - names->data) + strlen(name) + 1 : 0;
    return at < names->size ? names->data + at : NULL;
}

short_text quotation(const char *text)
{
    enum { QUOTED = 40 };
    size_t length = 0;
    while (length < QUOTED && (uint8_t)text[length] >= ' ')
        length++;
    while (length && ((text[length] & 0xC0) == 0x80 || text[length - 1] == ' '))
        length--;
    short_text q;
    snprintf(q.text, sizeof q.text, "%.*s%s", (int)length, text, text[length] ? "..." : "");
    return q;
}

utter_status parse_number(const char *text, double *value)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return fail_memory();
    char *end;
    *value = strtod_l(text, &end, plain);
    if (end == text || *end) *value = NAN;
    freelocale(plain);
    return UTTER_OK;
}
