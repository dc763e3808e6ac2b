/* The KV cache. Keys and values are packed as the weights of attention's two matmuls, in f32 or
 * q16.
 *
 * A page holds 64 positions of one head: its keys as 64 outputs of `head_dim` inputs, then its
 * values as `head_dim` outputs of 64 inputs. A sheet holds those positions for every slot and head,
 * so a cache grows by a sheet and never moves. Unwritten positions are zero.
 *
 * In q16 a page ends with the scale of each key, and then the largest size in each value. So 16
 * bits hold numbers of any size. */
#ifndef UTTER_CPU_CACHE_H
#define UTTER_CPU_CACHE_H

#include "backends/cpu/ops.h"

enum { PAGE_ROWS = 64 };

/* The largest code of a value. A page of them has at most 8 times this norm, so its dot product
 * with a q16 row fits in 32 bits. */
enum { VALUE_CODES = 8191 };

struct kv_cache {
    cache_shape shape;
    buffer sheets; /* of word pointers */
    arena memory;
    size_t metered; /* bytes that work_take_memory() has granted */
};

typedef struct {
    number_type type;
    int head_dim;
    size_t values, scales, words; /* where those parts start, and the page ends */
} page_layout;

page_layout page_layout_of(int head_dim, bool in_16_bits);

/* Writes a position's key and value, of `head_dim` floats each. */
void page_write(const kernels *k, const page_layout *l, word *page, int position, const float *key,
                const float *value);

/* The cache functions of backend.h. */
utter_status cache_new(backend *b, cache_shape shape, kv_cache **out);
utter_status cache_reserve(backend *b, kv_cache *cache, int positions);
void cache_copy(backend *b, kv_cache *to, const kv_cache *from, int positions);
void cache_free(backend *b, kv_cache *cache);

#endif
