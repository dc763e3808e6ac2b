#include "backends/cpu/cache.h"

#include <stdlib.h>
#include <string.h>

void page_write(word *page, int depth, int position, const float *key, const float *value)
{
    const size_t key_panel = panel_words(1, DIV_UP(depth, BLOCK_WORDS));
    word *to = page + position / PANEL * key_panel + position % PANEL;
    for (int c = 0; c < depth; c++)
        to[c * PANEL].f32 = key[c];

    to = page + key_words(depth) + position * PANEL;
    for (int c = 0; c < depth; c += PANEL, to += PAGE_ROWS * PANEL)
        memcpy(to, value + c, MIN(PANEL, depth - c) * sizeof *value);
}

utter_status cache_new(backend *b, cache_shape shape, kv_cache **out)
{
    (void)b;
    if (!(*out = calloc(1, sizeof **out))) return fail_memory();
    (*out)->shape = shape;
    return UTTER_OK;
}

utter_status cache_reserve(backend *b, kv_cache *cache, int positions)
{
    (void)b;
    const cache_shape *s = &cache->shape;
    const size_t bytes = (size_t)s->slots * s->heads * page_words(s->depth) * sizeof(word);
    while (cache->sheets.size / sizeof(word *) * PAGE_ROWS < (size_t)positions) {
        const word *sheet = arena_alloc(&cache->memory, bytes);
        if (!sheet) return fail_memory();
        TRY(buffer_append(&cache->sheets, &sheet, sizeof(word *)));
    }
    return UTTER_OK;
}

void cache_free(backend *b, kv_cache *cache)
{
    (void)b;
    if (!cache) return;
    buffer_free(&cache->sheets);
    arena_free(&cache->memory);
    free(cache);
}
