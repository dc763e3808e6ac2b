/* The one way in which readers step through a file's bytes. */
#ifndef UTTER_WEIGHTS_CURSOR_H
#define UTTER_WEIGHTS_CURSOR_H

#include <string.h>

#include "base/common.h"

typedef enum { CURSOR_OK, CURSOR_SHORT, CURSOR_INVALID } cursor_fault;

/* The first fault sticks and leaves nothing to read, so a run of reads needs one check. */
typedef struct {
    const uint8_t *at;
    size_t left;
    cursor_fault fault;
} cursor;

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
    const cursor part = { .at = c->at, .left = (size_t)size };
    c->at += size;
    c->left -= size;
    return part;
}

/* Zero past the end. */
static inline uint8_t cursor_byte(cursor *c)
{
    const cursor part = cursor_take(c, 1);
    return part.left ? *part.at : 0;
}

/* An unsigned little-endian number of at most 8 bytes; zero past the end. */
static inline uint64_t cursor_number(cursor *c, size_t size)
{
    const cursor part = cursor_take(c, size);
    uint64_t value = 0;
    for (size_t i = 0; i < part.left; i++)
        value |= (uint64_t)part.at[i] << 8 * i;
    return value;
}

static inline cursor cursor_of(const char *text)
{
    return (cursor){ .at = (const uint8_t *)text, .left = strlen(text) };
}

/* Steps over the text if it comes next. */
static inline bool cursor_skip(cursor *c, const char *text)
{
    const size_t length = strlen(text);
    if (c->left < length || memcmp(c->at, text, length) != 0) return false;
    cursor_take(c, length);
    return true;
}

static inline bool cursor_holds(cursor c, const char *text)
{
    return cursor_skip(&c, text) && c.left == 0;
}

/* Also true of a file that is cut off inside its magic number. */
static inline bool cursor_has_magic(cursor c, const char *magic)
{
    return memcmp(c.at, magic, MIN(c.left, strlen(magic))) == 0;
}

#endif
