/* The KV cache on the device.
 *
 * All caches of one shape share a pool of cells, a cell for each position. A cache has one extent
 * of the pool, whose size is a power of two and divides its start, and it moves when it outgrows
 * that. Attention reads only a sequence's own extent, so a NaN stays with its request. Cells that
 * hold no position are zero, since a mask cannot hide a NaN.
 *
 * Extents of one size lie at one stride, so a step attends to them as the lanes of one batch, and
 * has the same few nodes for any number of sequences. */
#ifndef UTTER_GGML_CACHE_H
#define UTTER_GGML_CACHE_H

#include "backends/ggml/plan.h"

/* Extents, and the spans that attention reads, are multiples of this many cells. A plan then serves
 * many steps, and CUDA has its fastest kernels. */
enum { SPAN_CELLS = 256 };

/* For each slot, one buffer holds the keys as [channels, cells], and then the values. */
struct cell_pool {
    cell_pool *next;
    cache_shape shape;
    bool flash; /* fp16, for the fused kernel; or else f32, with values as [cells, channels] */
    int caches, cells;
    ggml_backend_buffer_t *slots;
    buffer taken; /* a byte for each SPAN_CELLS cells */
};

/* This back end's form of a kv_cache. */
typedef struct {
    cell_pool *pool;
    int first, size;       /* the extent */
    int lead;              /* cells before position 0, with a copy of the sequence's prefix */
    int reserved, written; /* positions */
    uint64_t stamp;        /* changes with the contents */
    uint64_t lead_stamp;   /* the prefix's, when it was copied */
    first_failure copy;    /* cache_copy() cannot return a failure */
} device_cache;

static inline const device_cache *on_device(const kv_cache *cache)
{
    return (const device_cache *)cache;
}

static inline int cell_of(const kv_cache *cache, int position)
{
    return on_device(cache)->first + on_device(cache)->lead + position;
}

/* ---- cache.c --------------------------------------------------------------------------------- */

node *gpu_pool_keys(builder *b, const cell_pool *p, int slot);
node *gpu_pool_values(builder *b, const cell_pool *p, int slot);

/* The cache functions of backend.h. */
utter_status gpu_cache_new(device *d, cache_shape shape, kv_cache **out);
utter_status gpu_cache_reserve(device *d, kv_cache *cache, int positions);
void gpu_cache_copy(device *d, kv_cache *to, const kv_cache *from, int positions);
void gpu_cache_free(device *d, kv_cache *cache);

/* Before a run: gives each cache its prefix, and clears the positions that the run cuts off. */
utter_status gpu_prepare_caches(device *d, sequence_list sequences);

/* Copies some positions of one slot from or to the host, which has a row of each view for each. */
utter_status gpu_cache_exchange(device *d, const kv_cache *cache, int slot, span positions,
                                const view *keys, const view *values, copy_direction direction);

/* ---- lanes.c --------------------------------------------------------------------------------- */

/* Extents that one batch attends to. A lane that no sequence of the run owns gives results that
 * nobody reads. */
typedef struct {
    int first, stride; /* in cells */
    int lanes;
    int cells;   /* that each lane reads */
    int queries; /* in each lane */
    int first_query;
    int masked; /* 0 if every query sees all of those cells */
} lane_group;

/* One of the queries of a lane. */
typedef struct {
    const sequence *sequence; /* NULL for padding */
    int row, job_row;         /* in the sequence, and among all the rows of the run */
} lane_query;

/* Fills d->lanes for a run. */
utter_status gpu_arrange_lanes(device *d, sequence_list sequences);

static inline const lane_layout *gpu_lanes(const device *d, key_source keys)
{
    return &d->lanes[keys == KEYS_OF_CONTEXT];
}

#endif
