/* The one way in which readers step through bytes, which are in memory or still in their file. */
#ifndef UTTER_WEIGHTS_CURSOR_H
#define UTTER_WEIGHTS_CURSOR_H

#include <string.h>

#include "base/buffer.h"
#include "weights/checked_file.h"

typedef enum { CURSOR_OK, CURSOR_SHORT, CURSOR_INVALID } cursor_fault;

/* The first fault sticks and leaves nothing to read, so a run of reads needs one check. */
typedef struct {
    const uint8_t *at;  /* in memory, ... */
    checked_file *file; /* ... or in this file, ... */
    size_t offset;      /* ... from here */
    size_t left;
    cursor_fault fault;
} cursor;

static inline cursor cursor_of(const char *text)
{
    return (cursor){ .at = (const uint8_t *)text, .left = strlen(text) };
}

static inline cursor cursor_of_file(checked_file *file)
{
    return (cursor){ .file = file, .left = file->size };
}

/* False for a zeroed cursor, but true for a cursor with no bytes left. */
static inline bool cursor_exists(cursor c)
{
    return c.at || c.file;
}

static inline void cursor_fail(cursor *c, cursor_fault fault)
{
    if (!c->fault) c->fault = fault;
    c->left = 0;
}

/* The next `size` bytes as a cursor of their own, which is empty if there are too few. */
static inline cursor cursor_take(cursor *c, uint64_t size)
{
    if (size > c->left) {
        cursor_fail(c, CURSOR_SHORT);
        return *c;
    }
    const cursor part = { c->at, c->file, c->offset, (size_t)size, CURSOR_OK };
    if (c->at) c->at += size;
    c->offset += size;
    c->left -= size;
    return part;
}

/* The `size` bytes that follow `skipped` bytes. */
static inline cursor cursor_slice(cursor c, uint64_t skipped, uint64_t size)
{
    cursor_take(&c, skipped);
    return c.fault ? c : cursor_take(&c, size);
}

/* ---- Tensors and other long runs, for any thread --------------------------------------------- */

/* Copies the remaining bytes. */
static inline utter_status cursor_read(cursor c, void *to)
{
    if (c.file) return checked_file_read(c.file, c.offset, to, c.left);
    if (c.at && c.left) memcpy(to, c.at, c.left);
    return UTTER_OK;
}

static inline utter_status cursor_append(cursor c, buffer *to)
{
    TRY(buffer_reserve(to, c.left));
    TRY(cursor_read(c, to->data + to->size));
    buffer_set_size(to, to->size + c.left);
    return UTTER_OK;
}

/* ---- Headers, under the rules of checked_file_peek() ----------------------------------------- */

/* The next `size` bytes, which must be there. */
static inline const uint8_t *cursor_peek(cursor c, size_t size)
{
    return c.file ? checked_file_peek(c.file, c.offset, size) : c.at;
}

/* An unsigned little-endian number of at most 8 bytes; zero past the end. */
static inline uint64_t cursor_number(cursor *c, size_t size)
{
    const cursor part = cursor_take(c, size);
    const uint8_t *bytes = cursor_peek(part, part.left);
    uint64_t value = 0;
    for (size_t i = 0; i < part.left; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

static inline uint8_t cursor_byte(cursor *c)
{
    return (uint8_t)cursor_number(c, 1);
}

/* Whether the bytes start with the magic number, or are cut off inside it. */
static inline bool cursor_has_magic(cursor c, const char *magic)
{
    const size_t size = MIN(c.left, strlen(magic));
    return size == 0 || memcmp(cursor_peek(c, size), magic, size) == 0;
}

/* Steps over the text if it comes next. */
static inline bool cursor_skip(cursor *c, const char *text)
{
    const size_t length = strlen(text);
    if (c->left < length || !cursor_has_magic(*c, text)) return false;
    cursor_take(c, length);
    return true;
}

static inline bool cursor_holds(cursor c, const char *text)
{
    return cursor_skip(&c, text) && c.left == 0;
}

#endif
