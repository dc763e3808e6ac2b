#include "backends/cpu/cache.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fp16.h"
#include "base/work.h"

static inline void put(word *page, bool fp16, size_t at, float x)
{
    if (fp16)
        ((uint16_t *)page)[at] = fp16_from_f32(x);
    else
        page[at].f32 = x;
}

static bool fits_fp16(const float *x, int count)
{
    int large = 0;
    for (int i = 0; i < count; i++)
        large |= fabsf(x[i]) > FP16_MAX;
    return !large;
}

bool page_write(word *page, int head_dim, bool fp16, int position, const float *key,
                const float *value)
{
    const size_t key_panel = panel_words(1, DIV_UP(head_dim, BLOCK_WORDS));
    size_t at = position / PANEL * key_panel + position % PANEL;
    for (int c = 0; c < head_dim; c++)
        put(page, fp16, at + c * PANEL, key[c]);

    page += key_words(head_dim, fp16);
    at = position * PANEL;
    for (int first = 0; first < head_dim; first += PANEL, at += PAGE_ROWS * PANEL)
        for (int c = 0; c < MIN(PANEL, head_dim - first); c++)
            put(page, fp16, at + c, value[first + c]);
    return !fp16 || (fits_fp16(key, head_dim) && fits_fp16(value, head_dim));
}

utter_status cache_new(backend *b, cache_shape shape, kv_cache **out)
{
    (void)b;
    if (!(*out = calloc(1, sizeof **out))) return fail_memory();
    (*out)->shape = shape;
    return UTTER_OK;
}

static size_t sheet_bytes(const cache_shape *s)
{
    return (size_t)s->slots * s->heads * page_words(s->head_dim, s->fp16) * sizeof(word);
}

utter_status cache_reserve(backend *b, kv_cache *cache, int positions)
{
    const size_t bytes = DIV_UP(positions, PAGE_ROWS) * sheet_bytes(&cache->shape);
    if (b->is_metered && bytes > cache->metered) {
        TRY(work_take_memory(bytes - cache->metered));
        cache->metered = bytes;
    }
    while (cache->sheets.size / sizeof(word *) * PAGE_ROWS < (size_t)positions) {
        const word *sheet = arena_alloc(&cache->memory, sheet_bytes(&cache->shape));
        if (!sheet) return fail_memory();
        TRY(buffer_append(&cache->sheets, &sheet, sizeof(word *)));
    }
    return UTTER_OK;
}

void cache_copy(backend *b, kv_cache *to, const kv_cache *from, int positions)
{
    (void)b;
    for (int i = 0; i < DIV_UP(positions, PAGE_ROWS); i++)
        memcpy(((word **)to->sheets.data)[i], ((word **)from->sheets.data)[i],
               sheet_bytes(&to->shape));
}

void cache_free(backend *b, kv_cache *cache)
{
    (void)b;
    if (!cache) return;
    buffer_free(&cache->sheets);
    arena_free(&cache->memory);
    work_return_memory(cache->metered);
    free(cache);
}
