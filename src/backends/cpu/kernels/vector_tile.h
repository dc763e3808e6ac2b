/* A tile of a matmul's sums, which stays in registers. `rows` is a constant wherever these
 * functions are inlined, so all their small loops unroll. */
#ifndef UTTER_CPU_VECTOR_TILE_H
#define UTTER_CPU_VECTOR_TILE_H

#include "backends/cpu/kernels/vector.h"

enum { TILE_WIDTH = TILE_VECTORS * LANES };

#define FOR_TILE(rows)                                                                             \
    UNROLL                                                                                         \
    for (int r = 0; r < (rows); r++)                                                               \
        UNROLL                                                                                     \
    for (int v = 0; v < TILE_VECTORS; v++)

/* The integer types sum a tap or a block in `dots`; the others sum straight into floats. */
typedef struct {
    vf sums[TILE_ROWS][TILE_VECTORS];
    vi dots[TILE_ROWS][TILE_VECTORS];
} tile;

/* The rows of a type's tallest tile. Widening the weights takes the registers of some. */
INLINE int tallest_tile(number_type type)
{
    if (LANES > 4) return type == TYPE_Q8 && LANES == 8 && !HAS_VNNI ? 4 : TILE_ROWS;
    const bool widens =
        type == TYPE_BF16 ? !HAS_MATRIX_DOTS : type != TYPE_F32 && type != TYPE_INT8;
    return widens ? 4 : TILE_ROWS;
}

/* Weights that a later tile will need, fetched a few lines for each block of this one. */
typedef struct {
    const char *next;
    int lines;
} prefetcher;

INLINE void prefetch_lines(prefetcher *ahead)
{
    for (int i = 0; i < ahead->lines; i++, ahead->next += CACHE_LINE)
        __builtin_prefetch(ahead->next, 0, 2);
}

/* With few rows, a core reads memory a quarter faster from this many places than from one. Each
 * stream prefetches its lines this many words ahead: Zen 3 is a tenth slower with 2 KB than with 1.
 */
enum { WEIGHT_STREAMS = 4, STREAM_AHEAD = LANES == 8 ? 256 : 512 };

INLINE void prefetch_words(const word *w, size_t words)
{
    UNROLL
    for (size_t i = 0; i < words; i += BLOCK_WORDS)
        __builtin_prefetch(w + i);
}

INLINE void store_tile(int rows, tile *t, const matmul_args *p, int row, int column)
{
    if (p->columns - column < TILE_WIDTH) {
        float sums[TILE_ROWS][TILE_WIDTH];
        FOR_TILE(rows)
            store(&sums[r][v * LANES], t->sums[r][v]);
        for (int r = 0; r < rows; r++)
            for (int c = column; c < p->columns; c++)
                matmul_store(p, row + r, c, sums[r][c - column]);
        return;
    }
    FOR_TILE(rows)
        t->sums[r][v] += load(p->bias + column + v * LANES);
    UNROLL
    for (int i = 0; i < 2; i++) {
        if (!p->add[i].data) continue;
        const ptrdiff_t stride = p->add[i].stride;
        const float *add = p->add[i].data + row * stride + column;
        FOR_TILE(rows)
            t->sums[r][v] += load(add + r * stride + v * LANES);
    }
    const float scale = p->scale;
    const size_t stride = p->out_stride;
    float *out = p->out + row * stride + column;
    FOR_TILE(rows)
        store(out + r * stride + v * LANES, t->sums[r][v] * scale);
}

#endif
