/* A tile on Arm's matrix instructions, whose vector of sums is a square: two rows by two outputs.
 * So a tile holds an even number of rows. Rows r and r + 1 of its vector v are the squares for the
 * first two and the last two of those four outputs, until SWAP_SQUARES() makes them rows again. */
#ifndef UTTER_CPU_VECTOR_MATRIX_H
#define UTTER_CPU_VECTOR_MATRIX_H

#include "backends/cpu/kernels/vector_tile.h"

INLINE bool in_squares(number_type type)
{
    return HAS_MATRIX_DOTS && (type == TYPE_INT8 || type == TYPE_BF16);
}

/* In squares, an odd last row is paired with itself. */
INLINE int rows_held(number_type type, int rows)
{
    return in_squares(type) ? ROUND_UP(rows, 2) : rows;
}

/* The scales of the rows that row r of a tile holds. */
INLINE vf scales_of_row(number_type type, int rows, const float *scales, int r)
{
    if (!in_squares(type)) return splat(scales[r]);
    const float upper = scales[r & ~1], lower = scales[MIN(r | 1, rows - 1)];
    return (vf){ upper, upper, lower, lower };
}

#if HAS_MATRIX_DOTS
/* Turns squares into rows, or rows into squares, in a tile's sums or its dots. */
#define SWAP_SQUARES(type, rows, array)                                                            \
    do {                                                                                           \
        FOR_TILE(rows) {                                                                           \
            if (!in_squares(type) || r % 2) continue;                                              \
            const uint64x2_t a = (uint64x2_t)(array)[r][v], b = (uint64x2_t)(array)[r + 1][v];     \
            (array)[r][v] = (__typeof__((array)[0][0]))vzip1q_u64(a, b);                           \
            (array)[r + 1][v] = (__typeof__((array)[0][0]))vzip2q_u64(a, b);                       \
        }                                                                                          \
    } while (0)

/* Adds two words of each row, with two interleaved lines of weights. */
INLINE void add_squares(number_type type, int rows, tile *t, const word *x, const word *w)
{
    int8x16_t pairs[TILE_ROWS / 2];
    UNROLL
    for (int r = 0; r < rows; r += 2)
        pairs[r / 2] =
            vcombine_s8(vld1_s8((const int8_t *)(x + r * BLOCK_WORDS)),
                        vld1_s8((const int8_t *)(x + MIN(r + 1, rows - 1) * BLOCK_WORDS)));
    UNROLL
    for (int i = 0; i < 2 * TILE_VECTORS; i++) {
        const vf weights = load(w + i * LANES);
        UNROLL
        for (int r = 0; r < rows; r += 2) {
            vf *sum = &t->sums[r + i % 2][i / 2];
            vi *dot = &t->dots[r + i % 2][i / 2];
            if (type == TYPE_INT8)
                *dot = vmmlaq_s32(*dot, pairs[r / 2], (int8x16_t)weights);
            else
                *sum = vbfmmlaq_f32(*sum, vreinterpretq_bf16_s8(pairs[r / 2]),
                                    vreinterpretq_bf16_f32(weights));
        }
    }
}
#else
#define SWAP_SQUARES(type, rows, array) (void)0
#define add_squares(type, rows, t, x, w) (void)0
#endif

#endif
