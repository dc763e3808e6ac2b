/* The KV cache on the device.
 *
 * All caches of one shape share a pool of cells, a cell for each position, which they take a page
 * at a time. Attention reads a span of the pool, and a mask shows each row its own cells. So a step
 * has the same few nodes for any number of sequences, and reads a shared prefix once.
 *
 * For each slot, one buffer holds the keys as [channels, cells] and then the values as
 * [cells, channels]. Free cells are zero, since a mask cannot hide a NaN. */
#ifndef UTTER_GGML_CACHE_H
#define UTTER_GGML_CACHE_H

#include "backends/ggml/plan.h"

enum {
    PAGE_CELLS = 64,
    /* A span is a multiple of this many cells, so that a plan serves many steps. */
    SPAN_CELLS = 256,
};

struct cell_pool {
    cell_pool *next;
    cache_shape shape;
    int caches, cells;
    ggml_backend_buffer_t *slots;
    buffer taken; /* a byte for each page */
};

/* This back end's form of a kv_cache. */
typedef struct {
    cell_pool *pool;
    buffer pages;       /* of ints */
    first_failure copy; /* cache_copy() cannot return a failure */
} paged_cache;

static inline const paged_cache *paged(const kv_cache *cache)
{
    return (const paged_cache *)cache;
}

static inline int cell_of(const kv_cache *cache, int position)
{
    return ITEMS(int, paged(cache)->pages)[position / PAGE_CELLS] * PAGE_CELLS +
           position % PAGE_CELLS;
}

typedef struct {
    const cell_pool *pool; /* NULL unless all the sequences have such a cache, in one pool */
    int first, count;
} cell_span;

/* The span that covers every cell that the sequences use, in their caches or in their contexts. */
cell_span gpu_cells_of(sequence_list sequences, key_source keys);

node *gpu_pool_keys(builder *b, const cell_pool *p, int slot);
node *gpu_pool_values(builder *b, const cell_pool *p, int slot);

/* The cache functions of backend.h. */
utter_status gpu_cache_new(device *d, cache_shape shape, kv_cache **out);
utter_status gpu_cache_reserve(device *d, kv_cache *cache, int positions);
void gpu_cache_copy(device *d, kv_cache *to, const kv_cache *from, int positions);
void gpu_cache_free(device *d, kv_cache *cache);

/* Copies some positions of one slot from or to the host, which has a row of each view for each. */
utter_status gpu_cache_exchange(const kv_cache *cache, int slot, span positions, const view *keys,
                                const view *values, copy_direction direction);

#endif
