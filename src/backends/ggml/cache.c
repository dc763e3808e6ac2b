#include "backends/ggml/cache.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static int channels_of(const cell_pool *p)
{
    return p->shape.heads * p->shape.head_dim;
}

/* The bytes of one slot's keys. Its values take as many. */
static size_t key_bytes(const cell_pool *p)
{
    return (size_t)p->cells * channels_of(p) * sizeof(float);
}

node *gpu_pool_keys(builder *b, const cell_pool *p, int slot)
{
    return gpu_node_at(GGML(new_tensor_2d, GGML_TYPE_F32, channels_of(p), p->cells),
                       (place){ p->slots[slot], 0 });
}

node *gpu_pool_values(builder *b, const cell_pool *p, int slot)
{
    return gpu_node_at(GGML(new_tensor_2d, GGML_TYPE_F32, p->cells, channels_of(p)),
                       (place){ p->slots[slot], key_bytes(p) });
}

/* ---- Spans ----------------------------------------------------------------------------------- */

static bool cover(cell_span *cells, int *end, const kv_cache *cache, int positions)
{
    if (!cache || (cells->pool && cells->pool != paged(cache)->pool)) return false;
    cells->pool = paged(cache)->pool;
    for (int position = 0; position < positions; position += PAGE_CELLS) {
        cells->first = MIN(cells->first, cell_of(cache, position));
        *end = MAX(*end, cell_of(cache, position) + PAGE_CELLS);
    }
    return true;
}

cell_span gpu_cells_of(sequence_list sequences, key_source keys)
{
    cell_span cells = { .first = INT_MAX };
    int end = 0;
    for (int i = 0; i < sequences.count; i++) {
        const sequence *s = &sequences.items[i];
        const bool covered =
            keys == KEYS_OF_CONTEXT
                ? cover(&cells, &end, s->context, s->context_rows)
                : cover(&cells, &end, s->cache, s->past + s->rows) &&
                      (!s->prefix_rows || cover(&cells, &end, s->prefix, s->prefix_rows));
        if (!covered) return (cell_span){ 0 };
    }
    if (end == 0) return (cell_span){ 0 };
    cells.first = cells.first / SPAN_CELLS * SPAN_CELLS;
    cells.count = ROUND_UP(end, SPAN_CELLS) - cells.first;
    return cells;
}

/* ---- Moving cells ---------------------------------------------------------------------------- */

/* Copies a span of cells. If `from` has no pool, the cells become zeros. */
static void record_copy(builder *b, cell_span to, cell_span from)
{
    const int channels = channels_of(to.pool);
    node *zeros = from.pool ? NULL : gpu_zeros(b, channels, to.count, 1);
    for (int slot = 0; slot < to.pool->shape.slots; slot++) {
        node *keys = from.pool
                         ? gpu_rows(b, gpu_pool_keys(b, from.pool, slot), from.first, to.count)
                         : zeros;
        node *values =
            from.pool ? gpu_columns(b, gpu_pool_values(b, from.pool, slot), from.first, to.count)
                      : GGML(reshape_2d, zeros, to.count, channels);
        gpu_root(b,
                 GGML(cpy, keys, gpu_rows(b, gpu_pool_keys(b, to.pool, slot), to.first, to.count)));
        gpu_root(b, GGML(cpy, values,
                         gpu_columns(b, gpu_pool_values(b, to.pool, slot), to.first, to.count)));
    }
}

static bool follows_on(const kv_cache *cache, int position)
{
    return !cache || cell_of(cache, position) == cell_of(cache, position - 1) + 1;
}

/* Copies whole pages, in as few runs as they allow. `from` may be NULL. */
static utter_status copy_pages(device *d, const kv_cache *to, const kv_cache *from, int positions)
{
    builder b = { .device = d, .plan = &(plan){ 0 } };
    for (int first = 0, end; first < positions; first = end) {
        end = first + PAGE_CELLS;
        while (end < positions && follows_on(to, end) && follows_on(from, end))
            end += PAGE_CELLS;
        record_copy(&b, (cell_span){ paged(to)->pool, cell_of(to, first), end - first },
                    from ? (cell_span){ paged(from)->pool, cell_of(from, first), end - first }
                         : (cell_span){ 0 });
    }
    return gpu_run_once(&b);
}

/* ---- Pools ----------------------------------------------------------------------------------- */

static void free_slots(device *d, const cell_pool *p)
{
    for (int slot = 0; p->slots && slot < p->shape.slots; slot++)
        gpu_buffer_free(d, p->slots[slot]);
    free(p->slots);
}

static utter_status make_slots(device *d, cell_pool *larger, const cell_pool *p)
{
    if (!(larger->slots = calloc(p->shape.slots, sizeof(void *)))) return fail_memory();
    for (int slot = 0; slot < p->shape.slots; slot++) {
        TRY(gpu_buffer_new(d, 2 * key_bytes(larger), &larger->slots[slot]));
        ggml_backend_buffer_clear(larger->slots[slot], 0);
    }
    builder b = { .device = d, .plan = &(plan){ 0 } };
    if (p->cells)
        record_copy(&b, (cell_span){ larger, 0, p->cells }, (cell_span){ p, 0, p->cells });
    return gpu_run_once(&b);
}

static utter_status grow(device *d, cell_pool *p, int more_cells)
{
    const int cells = ROUND_UP(p->cells + MAX(more_cells, p->cells / 2), SPAN_CELLS);
    const size_t more_pages = (cells - p->cells) / PAGE_CELLS;
    TRY(buffer_reserve(&p->taken, more_pages));
    cell_pool larger = *p;
    larger.cells = cells;
    const utter_status status = make_slots(d, &larger, p);
    free_slots(d, status == UTTER_OK ? p : &larger);
    if (status != UTTER_OK) return status;

    gpu_forget(d, p);
    *p = larger;
    memset(p->taken.data + p->taken.size, 0, more_pages);
    buffer_set_size(&p->taken, p->taken.size + more_pages);
    return UTTER_OK;
}

static void free_pool(device *d, cell_pool *p)
{
    cell_pool **link = &d->cell_pools;
    while (*link != p)
        link = &(*link)->next;
    *link = p->next;
    gpu_forget(d, p);
    free_slots(d, p);
    buffer_free(&p->taken);
    free(p);
}

/* ---- Caches ---------------------------------------------------------------------------------- */

static bool is_alike(cache_shape a, cache_shape b)
{
    return a.slots == b.slots && a.heads == b.heads && a.head_dim == b.head_dim;
}

utter_status gpu_cache_new(device *d, cache_shape shape, kv_cache **out)
{
    *out = NULL;
    paged_cache *cache = calloc(1, sizeof *cache);
    if (!cache) return fail_memory();
    cell_pool **link = &d->cell_pools;
    while (*link && !is_alike((*link)->shape, shape))
        link = &(*link)->next;
    if (!*link && !(*link = calloc(1, sizeof **link))) {
        free(cache);
        return fail_memory();
    }
    cache->pool = *link;
    cache->pool->shape = shape;
    cache->pool->caches++;
    *out = (kv_cache *)cache;
    return UTTER_OK;
}

/* The lowest free pages are taken, which keeps spans short. */
utter_status gpu_cache_reserve(device *d, kv_cache *cache, int positions)
{
    paged_cache *c = (paged_cache *)cache;
    cell_pool *p = c->pool;
    TRY(kept_failure(&c->copy));
    int missing = DIV_UP(positions, PAGE_CELLS) - COUNT_IN(int, c->pages);
    for (int page = 0; missing > 0; page++) {
        if (page * PAGE_CELLS == p->cells) TRY(grow(d, p, missing * PAGE_CELLS));
        if (p->taken.data[page]) continue;
        TRY(buffer_append(&c->pages, &page, sizeof page));
        p->taken.data[page] = true;
        missing--;
    }
    return UTTER_OK;
}

void gpu_cache_copy(device *d, kv_cache *to, const kv_cache *from, int positions)
{
    keep_failure(&((paged_cache *)to)->copy, copy_pages(d, to, from, positions));
}

void gpu_cache_free(device *d, kv_cache *cache)
{
    paged_cache *c = (paged_cache *)cache;
    const int pages = COUNT_IN(int, c->pages);
    if (--c->pool->caches == 0)
        free_pool(d, c->pool);
    else if (copy_pages(d, cache, NULL, pages * PAGE_CELLS) == UTTER_OK)
        for (int i = 0; i < pages; i++)
            c->pool->taken.data[ITEMS(int, c->pages)[i]] = false;
    buffer_free(&c->pages);
    free(c);
}

/* ---- For the CPU ----------------------------------------------------------------------------- */

static void exchange(float *in_pool, float *in_view, copy_direction direction)
{
    if (direction == COPY_IN)
        *in_pool = *in_view;
    else
        *in_view = *in_pool;
}

/* Copies the whole slot. Only the CPU fallback needs this, and values lie too scattered to copy
 * less. */
utter_status gpu_cache_exchange(const kv_cache *cache, int slot, span positions, const view *keys,
                                const view *values, copy_direction direction)
{
    const cell_pool *p = paged(cache)->pool;
    const size_t channels = channels_of(p), bytes = 2 * key_bytes(p);
    float *all_keys = malloc(bytes);
    if (!all_keys) return fail_memory();
    float *all_values = all_keys + p->cells * channels;
    gpu_read((place){ p->slots[slot], 0 }, all_keys, bytes);
    for (int64_t at = positions.first; at < positions.end; at++) {
        const size_t cell = cell_of(cache, (int)at);
        for (size_t c = 0; c < channels; c++) {
            exchange(all_keys + cell * channels + c, view_row(keys, at) + c, direction);
            exchange(all_values + c * p->cells + cell, view_row(values, at) + c, direction);
        }
    }
    if (direction == COPY_IN) gpu_write((place){ p->slots[slot], 0 }, all_keys, bytes);
    free(all_keys);
    return UTTER_OK;
}
