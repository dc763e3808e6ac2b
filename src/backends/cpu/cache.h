/* The KV cache. Keys and values are packed as the weights of attention's two matmuls, in f32 or
 * fp16.
 *
 * A page holds 64 positions of one head: its keys as 64 outputs of `head_dim` inputs, then its
 * values as `head_dim` outputs of 64 inputs. A sheet holds those positions for every slot and head,
 * so a cache grows by a sheet and never moves. Unwritten positions are zero. */
#ifndef UTTER_CPU_CACHE_H
#define UTTER_CPU_CACHE_H

#include "backends/cpu/ops.h"

enum { PAGE_ROWS = 64 };

struct kv_cache {
    cache_shape shape;
    buffer sheets; /* of word pointers */
    arena memory;
    size_t metered; /* bytes that work_take_memory() has granted */
};

static inline size_t key_words(int head_dim, bool fp16)
{
    return (size_t)PAGE_ROWS * ROUND_UP(head_dim, BLOCK_WORDS) >> fp16;
}

static inline size_t page_words(int head_dim, bool fp16)
{
    return key_words(head_dim, fp16) +
           ((size_t)PAGE_ROWS * ROUND_UP(head_dim, TILE_COLUMNS) >> fp16);
}

/* Writes a position's key and value, of `head_dim` floats each. False if one overflows fp16. */
bool page_write(word *page, int head_dim, bool fp16, int position, const float *key,
                const float *value);

/* The cache functions of backend.h. */
utter_status cache_new(backend *b, cache_shape shape, kv_cache **out);
utter_status cache_reserve(backend *b, kv_cache *cache, int positions);
void cache_copy(backend *b, kv_cache *to, const kv_cache *from, int positions);
void cache_free(backend *b, kv_cache *cache);

#endif
