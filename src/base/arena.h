/* Memory that is handed out piece by piece and freed all at once, for weights. */
#ifndef UTTER_BASE_ARENA_H
#define UTTER_BASE_ARENA_H

#include "base/buffer.h"

/* Huge pages are quicker to touch for the first time, and spare the TLB when weights stream through
 * a kernel. `memory` is aligned to a huge page. */
enum { HUGE_PAGE = 2 << 20 };
void prefer_huge_pages(void *memory, size_t size);

/* Starts zeroed. */
typedef struct {
    buffer mappings;
    char *next;
    size_t left;
} arena;

/* Zeroed and aligned to a cache line; NULL when out of memory. */
void *arena_alloc(arena *a, size_t size);
void arena_free(arena *a);

#endif
