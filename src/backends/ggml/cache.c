#include "backends/ggml/cache.h"

#include <stdlib.h>
#include <string.h>

static int channels_of(const cell_pool *p)
{
    return p->shape.heads * p->shape.head_dim;
}

static enum ggml_type type_of(const cell_pool *p)
{
    return p->flash ? GGML_TYPE_F16 : GGML_TYPE_F32;
}

/* The bytes of one slot's keys. Its values take as many. */
static size_t key_bytes(const cell_pool *p)
{
    return (size_t)p->cells * channels_of(p) * ggml_type_size(type_of(p));
}

node *gpu_pool_keys(builder *b, const cell_pool *p, int slot)
{
    return gpu_node_at(GGML(new_tensor_2d, type_of(p), channels_of(p), p->cells),
                       (place){ p->slots[slot], 0 });
}

node *gpu_pool_values(builder *b, const cell_pool *p, int slot)
{
    const int sizes[] = { p->cells, channels_of(p) };
    return gpu_node_at(GGML(new_tensor_2d, type_of(p), sizes[p->flash], sizes[!p->flash]),
                       (place){ p->slots[slot], key_bytes(p) });
}

/* ---- Moving cells ---------------------------------------------------------------------------- */

typedef struct {
    const cell_pool *pool;
    int first;
} cell_place;

static node *cells_at(builder *b, cell_place at, int count, int slot, bool values)
{
    if (!values) return gpu_rows(b, gpu_pool_keys(b, at.pool, slot), at.first, count);
    node *all = gpu_pool_values(b, at.pool, slot);
    return (at.pool->flash ? gpu_rows : gpu_columns)(b, all, at.first, count);
}

/* Zeros for some cells. Columns get a spare one beside them, since CUDA takes a single contiguous
 * column for a transposed matrix. */
static node *zeros_for(builder *b, const cell_pool *p, int count, bool values)
{
    if (!values || p->flash) return gpu_zeros(b, channels_of(p), count, 1);
    return gpu_columns(b, gpu_zeros(b, count + 1, channels_of(p), 1), 0, count);
}

/* Without `from`, the cells become zeros. */
static utter_status set_cells(device *d, cell_place to, const cell_place *from, int count)
{
    if (count <= 0) return UTTER_OK;
    builder once = { .device = d, .plan = &(plan){ 0 } }, *b = &once;
    for (int values = 0; values < 2; values++) {
        node *zeros = from ? NULL : zeros_for(b, to.pool, count, values);
        for (int slot = 0; slot < to.pool->shape.slots; slot++) {
            node *source = from ? cells_at(b, *from, count, slot, values) : zeros;
            gpu_root(b, GGML(cpy, source, cells_at(b, to, count, slot, values)));
        }
    }
    return gpu_run_once(b);
}

static utter_status copy_cells(device *d, cell_place to, cell_place from, int count)
{
    return set_cells(d, to, &from, count);
}

static cell_place position_in(const device_cache *c, int position)
{
    return (cell_place){ c->pool, c->first + c->lead + position };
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
    return copy_cells(d, (cell_place){ larger, 0 }, (cell_place){ p, 0 }, p->cells);
}

static utter_status grow(device *d, cell_pool *p, int least_cells)
{
    if (least_cells <= p->cells) return UTTER_OK;
    const int cells = ROUND_UP(MAX(least_cells, p->cells + p->cells / 2), SPAN_CELLS);
    const size_t more_spans = (cells - p->cells) / SPAN_CELLS;
    TRY(buffer_reserve(&p->taken, more_spans));
    cell_pool larger = *p;
    larger.cells = cells;
    const utter_status status = make_slots(d, &larger, p);
    free_slots(d, status == UTTER_OK ? p : &larger);
    if (status != UTTER_OK) return status;

    gpu_forget(d, p);
    *p = larger;
    memset(p->taken.data + p->taken.size, 0, more_spans);
    buffer_set_size(&p->taken, p->taken.size + more_spans);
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

/* ---- Extents --------------------------------------------------------------------------------- */

/* Cells beyond the pool's end count as free. */
static bool are_free(const cell_pool *p, int first, int end)
{
    for (int cell = first; cell < MIN(end, p->cells); cell += SPAN_CELLS)
        if (p->taken.data[cell / SPAN_CELLS]) return false;
    return true;
}

static void mark_extent(const device_cache *c, bool taken)
{
    if (c->size) memset(c->pool->taken.data + c->first / SPAN_CELLS, taken, c->size / SPAN_CELLS);
}

/* An extent that cannot be cleared is never used again. */
static void release_extent(device *d, const device_cache *c)
{
    const cell_place start = { c->pool, c->first };
    if (set_cells(d, start, NULL, c->lead + c->written) == UTTER_OK) mark_extent(c, false);
}

/* Gives the cache room for a lead and positions: where it is, or else in the lowest free extent.
 * A lead that moves must be copied again. */
static utter_status make_room(device *d, device_cache *c, int lead, int positions)
{
    device_cache next = *c;
    next.lead = lead;
    next.reserved = MAX(c->reserved, positions);
    for (next.size = MAX(c->size, SPAN_CELLS); next.size < lead + next.reserved;)
        next.size *= 2;
    const bool stays = c->size && (lead == c->lead || c->lead + c->written == 0) &&
                       c->first % next.size == 0 &&
                       are_free(c->pool, c->first + c->size, c->first + next.size);
    if (!stays)
        for (next.first = 0; !are_free(c->pool, next.first, next.first + next.size);)
            next.first += next.size;
    TRY(grow(d, c->pool, next.first + next.size));
    if (stays && next.size == c->size) {
        *c = next;
        return UTTER_OK;
    }
    mark_extent(&next, true);
    if (!stays) {
        const utter_status status =
            copy_cells(d, position_in(&next, 0), position_in(c, 0), c->written);
        release_extent(d, status == UTTER_OK ? c : &next);
        TRY(status);
        next.lead_stamp = 0;
    }
    *c = next;
    return UTTER_OK;
}

/* ---- Caches ---------------------------------------------------------------------------------- */

static bool is_alike(cache_shape a, cache_shape b)
{
    return a.slots == b.slots && a.heads == b.heads && a.head_dim == b.head_dim && a.fp16 == b.fp16;
}

utter_status gpu_cache_new(device *d, cache_shape shape, kv_cache **out)
{
    *out = NULL;
    device_cache *cache = calloc(1, sizeof *cache);
    if (!cache) return fail_memory();
    cell_pool **link = &d->cell_pools;
    while (*link && !is_alike((*link)->shape, shape))
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link))) {
        (*link)->shape = shape;
        (*link)->flash = shape.fp16 && gpu_has_flash(d, shape.head_dim, GGML_TYPE_F16);
    }
    if (!*link) {
        free(cache);
        return fail_memory();
    }
    cache->pool = *link;
    cache->pool->caches++;
    cache->stamp = ++d->stamps;
    *out = (kv_cache *)cache;
    return UTTER_OK;
}

utter_status gpu_cache_reserve(device *d, kv_cache *cache, int positions)
{
    device_cache *c = (device_cache *)cache;
    TRY(kept_failure(&c->copy));
    return positions <= c->reserved ? UTTER_OK : make_room(d, c, c->lead, positions);
}

/* Before positions up to `end` are written. */
static utter_status end_at(device *d, device_cache *c, int end)
{
    TRY(set_cells(d, position_in(c, end), NULL, c->written - end));
    c->written = end;
    c->stamp = ++d->stamps;
    return UTTER_OK;
}

void gpu_cache_copy(device *d, kv_cache *to, const kv_cache *from, int positions)
{
    device_cache *c = (device_cache *)to;
    if (keep_failure(&c->copy, end_at(d, c, positions)) == UTTER_OK)
        keep_failure(&c->copy,
                     copy_cells(d, position_in(c, 0), position_in(on_device(from), 0), positions));
}

void gpu_cache_free(device *d, kv_cache *cache)
{
    device_cache *c = (device_cache *)cache;
    if (--c->pool->caches == 0)
        free_pool(d, c->pool);
    else if (!d->has_exited)
        release_extent(d, c);
    free(c);
}

/* A lane is one run of cells, so each sequence needs a copy of a shared prefix. */
static utter_status follow_prefix(device *d, device_cache *c, const sequence *s)
{
    const device_cache *prefix = on_device(s->prefix);
    const int lead = s->prefix_rows && prefix->pool == c->pool ? s->prefix_rows : 0;
    if (lead != c->lead) TRY(make_room(d, c, lead, c->reserved));
    if (lead == 0 || c->lead_stamp == prefix->stamp) return UTTER_OK;
    TRY(copy_cells(d, position_in(c, -lead), position_in(prefix, 0), lead));
    c->lead_stamp = prefix->stamp;
    return UTTER_OK;
}

utter_status gpu_prepare_caches(device *d, sequence_list sequences)
{
    for (int i = 0; i < sequences.count; i++) {
        const sequence *s = &sequences.items[i];
        device_cache *c = (device_cache *)s->cache;
        if (!c) continue;
        TRY(gpu_cache_reserve(d, s->cache, s->past + s->rows));
        TRY(follow_prefix(d, c, s));
        TRY(end_at(d, c, s->past + s->rows));
    }
    return UTTER_OK;
}

/* ---- For the CPU ----------------------------------------------------------------------------- */

static void exchange(const cell_pool *p, void *slot, size_t index, float *in_view,
                     copy_direction direction)
{
    ggml_fp16_t *half = (ggml_fp16_t *)slot + index;
    if (direction == COPY_OUT)
        *in_view = p->flash ? ggml_fp16_to_fp32(*half) : ((float *)slot)[index];
    else if (p->flash)
        *half = ggml_fp32_to_fp16(*in_view);
    else
        ((float *)slot)[index] = *in_view;
}

/* Copies the whole slot. Only the CPU fallback needs this, and values may lie too scattered to copy
 * less. */
utter_status gpu_cache_exchange(device *d, const kv_cache *cache, int slot, span positions,
                                const view *keys, const view *values, copy_direction direction)
{
    const cell_pool *p = on_device(cache)->pool;
    const size_t channels = channels_of(p), bytes = 2 * key_bytes(p);
    void *all = malloc(bytes);
    if (!all) return fail_memory();
    gpu_read(d, (place){ p->slots[slot], 0 }, all, bytes);
    for (int64_t at = positions.first; at < positions.end; at++) {
        const size_t cell = cell_of(cache, (int)at);
        for (size_t c = 0; c < channels; c++) {
            const size_t key = cell * channels + c, value = p->flash ? key : c * p->cells + cell;
            exchange(p, all, key, view_row(keys, at) + c, direction);
            exchange(p, all, p->cells * channels + value, view_row(values, at) + c, direction);
        }
    }
    if (direction == COPY_IN) gpu_write(d, (place){ p->slots[slot], 0 }, all, bytes);
    free(all);
    return UTTER_OK;
}
