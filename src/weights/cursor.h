/* The one way in which readers step through a file's bytes. */
#ifndef UTTER_WEIGHTS_CURSOR_H
#define UTTER_WEIGHTS_CURSOR_H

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

#endif
