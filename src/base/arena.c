#include "base/arena.h"

#include <sys/mman.h>

enum { CHUNK = 32 << 20 }; /* Pages cost nothing until they are touched. */

typedef struct {
    char *start;
    size_t size;
} mapping;

void prefer_huge_pages(void *memory, size_t size)
{
    (void)memory, (void)size;
#ifdef MADV_HUGEPAGE
    madvise(memory, size, MADV_HUGEPAGE);
#endif
}

static bool add_mapping(arena *a, size_t usable)
{
    if (buffer_reserve(&a->mappings, sizeof(mapping)) != UTTER_OK) return false;
    mapping m = { .size = usable + HUGE_PAGE };
    m.start = mmap(NULL, m.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (m.start == MAP_FAILED) return false;
    buffer_append(&a->mappings, &m, sizeof m);

    a->next = m.start + (-(uintptr_t)m.start & (HUGE_PAGE - 1));
    a->left = usable;
    prefer_huge_pages(a->next, usable);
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
