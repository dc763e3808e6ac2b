#include "base/arena.h"

#include <sys/mman.h>

/* Pages cost nothing until they are touched. Huge ones make loading faster, and spare the TLB
 * when weights stream through a kernel. */
enum { HUGE_PAGE = 2 << 20, CHUNK = 32 << 20 };

typedef struct {
    char *start;
    size_t size;
} mapping;

static bool add_mapping(arena *a, size_t usable)
{
    if (buffer_reserve(&a->mappings, sizeof(mapping)) != UTTER_OK) return false;
    mapping m = { .size = usable + HUGE_PAGE };
    m.start = mmap(NULL, m.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (m.start == MAP_FAILED) return false;
    buffer_append(&a->mappings, &m, sizeof m);

    a->next = m.start + (-(uintptr_t)m.start & (HUGE_PAGE - 1));
    a->left = usable;
#ifdef MADV_HUGEPAGE
    madvise(a->next, usable, MADV_HUGEPAGE);
#endif
    return true;
}

void *arena_alloc(arena *a, size_t size)
{
    size = ROUND_UP(MAX(size, 1), CACHE_LINE);
    if (size > a->left && !add_mapping(a, MAX(size, CHUNK))) return NULL;
    char *piece = a->next;
    a->next += size;
    a->left -= size;
    return piece;
}

void arena_free(arena *a)
{
    const mapping *m = (const mapping *)a->mappings.data;
    for (size_t i = 0; i < a->mappings.size / sizeof *m; i++)
        munmap(m[i].start, m[i].size);
    buffer_free(&a->mappings);
    *a = (arena){ 0 };
}
