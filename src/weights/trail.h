/* The spans that one thread has touched since it last gave pages back.
 *
 * A thread answers for whatever it touched, so no order of rows or of threads can strand a page,
 * and threads share nothing. Pages go after so many bytes, which suits rows in order, or after so
 * many spans, which suits scattered ones. */
#ifndef UTTER_WEIGHTS_TRAIL_H
#define UTTER_WEIGHTS_TRAIL_H

#include "weights/mapping.h"

enum { TRAIL_SPANS = 4, TRAIL_BYTES = FAULT_SPAN / 4 };

/* Starts zeroed. Addresses are only compared, so they may outlive their file. */
typedef struct {
    uintptr_t spans[TRAIL_SPANS], from, to;
    int count;
    size_t bytes;
} trail;

/* True once it is time to release everything between t->from and t->to, and to start again. */
static inline bool trail_add(trail *t, const void *data, size_t size)
{
    const uintptr_t from = (uintptr_t)data, span = from / FAULT_SPAN;
    t->from = t->count ? MIN(t->from, from) : from;
    t->to = MAX(t->to, from + size);
    t->bytes += size;

    bool known = false;
    for (int i = 0; i < t->count; i++)
        known |= t->spans[i] == span;
    if (!known) t->spans[t->count++] = span;
    return t->count == TRAIL_SPANS || t->bytes >= TRAIL_BYTES;
}

#endif
