#include "backends/cpu/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/work.h"

page_layout page_layout_of(int head_dim, bool in_16_bits)
{
    const number_type type = in_16_bits ? TYPE_Q16 : TYPE_F32;
    const int width = block_channels(type);
    const size_t keys = PAGE_ROWS / TILE_COLUMNS * tile_words(type, 1, DIV_UP(head_dim, width));
    const size_t values = DIV_UP(head_dim, TILE_COLUMNS) * tile_words(type, 1, PAGE_ROWS / width);
    return (page_layout){ type, head_dim, keys, keys + values,
                          keys + values + (in_16_bits ? 2 * PAGE_ROWS : 0) };
}

static void write_key(const kernels *k, const page_layout *l, word *page, int position,
                      const float *key)
{
    word words[MAX_HEAD_DIM];
    float scale;
    const int count = DIV_UP(l->head_dim, block_channels(l->type)) * BLOCK_WORDS;
    const operand converted = { words, BLOCK_WORDS, &scale };
    k->convert[l->type](converted, key, 0, 1, l->head_dim, 1);
    if (l->type == TYPE_Q16) page[l->scales + position].f32 = scale;
    word *to = page + position / PANEL * count * PANEL + position % PANEL;
    for (int i = 0; i < count; i++)
        to[i * PANEL] = words[i];
}

static void write_f32_value(const page_layout *l, word *page, int position, const float *value)
{
    word *to = page + l->values + position * PANEL;
    for (int first = 0; first < l->head_dim; first += PANEL, to += PAGE_ROWS * PANEL)
        memcpy(to, value + first, MIN(PANEL, l->head_dim - first) * sizeof *value);
}

/* Positions p and p + 16 share a line of words. */
static void write_q16_value(const page_layout *l, word *page, int position, const float *value)
{
    const float top = largest_size(value, l->head_dim) + BYTES_FLOOR, factor = VALUE_CODES / top;
    page[l->scales + PAGE_ROWS + position].f32 = top;

    const int line = position / 32 * BLOCK_WORDS + position % BLOCK_WORDS;
    const int shift = position / BLOCK_WORDS % 2 * 16;
    word *restrict to = page + l->values + line * PANEL;
    for (int first = 0; first < l->head_dim; first += PANEL, to += PAGE_ROWS / 2 * PANEL)
        for (int c = 0; c < MIN(PANEL, l->head_dim - first); c++)
            to[c].bits = (to[c].bits & ~(0xFFFFu << shift)) |
                         q16_from_f32(value[first + c] * factor) << shift;
}

void page_write(const kernels *k, const page_layout *l, word *page, int position, const float *key,
                const float *value)
{
    write_key(k, l, page, position, key);
    (l->type == TYPE_F32 ? write_f32_value : write_q16_value)(l, page, position, value);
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
    return (size_t)s->slots * s->heads * page_layout_of(s->head_dim, s->fp16).words * sizeof(word);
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
