#include "server/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *bytes_extend(bytes *b, size_t size)
{
    if (!b->failed && b->size + size >= b->capacity) {
        const size_t capacity = b->size + size + b->size / 2 + 64;
        char *data = realloc(b->data, capacity);
        b->failed = !data;
        if (data) *b = (bytes){ data, b->size, capacity, false };
    }
    if (b->failed) return NULL;
    b->size += size;
    b->data[b->size] = '\0';
    return b->data + b->size - size;
}

void bytes_add(bytes *b, const void *data, size_t size)
{
    char *to = bytes_extend(b, size);
    if (to && size) memcpy(to, data, size);
}

void bytes_print(bytes *b, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    char *to = bytes_extend(b, size);
    if (to) vsnprintf(to, size + 1, format, again);
    va_end(again);
    va_end(args);
}

void bytes_add_base64(bytes *b, const void *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *to = bytes_extend(b, (size + 2) / 3 * 4);
    for (size_t at = 0; to && at < size; at += 3) {
        uint8_t three[3] = { 0 };
        const size_t count = size - at < 3 ? size - at : 3;
        memcpy(three, (const char *)data + at, count);
        const uint32_t bits = (uint32_t)(three[0] << 16 | three[1] << 8 | three[2]);
        for (size_t i = 0; i < 4; i++)
            *to++ = i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=';
    }
}

void bytes_drop_first(bytes *b, size_t size)
{
    if (size == 0) return;
    b->size -= size;
    memmove(b->data, b->data + size, b->size + 1);
}

static int add_part(const char *part, size_t size, void *b)
{
    bytes_add(b, part, size);
    return 0;
}

void bytes_add_json(bytes *b, json_t *value)
{
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10);
    if (!value || json_dump_callback(value, add_part, b, flags) != 0) b->failed = true;
    json_decref(value);
}

void bytes_free(bytes *b)
{
    free(b->data);
    *b = (bytes){ 0 };
}
