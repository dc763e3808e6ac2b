/* One block of weights in 8 or 4 bits, against a few rows. The block's sum is an exact integer,
 * which is then multiplied by the scales and added to the floats. */
#ifndef UTTER_CPU_VECTOR_BLOCK_H
#define UTTER_CPU_VECTOR_BLOCK_H

#include "backends/cpu/kernels/vector_tile.h"

typedef float row_of_sums[TILE_COLUMNS];

/* AVX-512 can hold this many rows of sums in registers, beside as many of a block's integers. That
 * pays only with VNNI, and not for q8, which would widen each block twice as often. */
enum { HELD_ROWS = TILE_ROWS / 2 };

INLINE bool holds_sums(number_type type)
{
    return LANES == 16 && HAS_VNNI && type == TYPE_Q4;
}

/* The codes that meet word i of the activations, for LANES outputs. */
INLINE vi widen_q8(const word *block, int i, int column)
{
    return load_bytes((const int16_t *)(block + scale_words(TYPE_Q8)) + i * TILE_COLUMNS + column);
}

INLINE void add_q8_line(int rows, tile *t, const word *x, const word *block, int line, int column)
{
    UNROLL
    for (int half = 0; half < 2; half++) {
        const int i = 2 * line + half;
        vi weights[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            weights[v] = widen_q8(block, i, column + v * LANES);
        FOR_TILE(rows)
            t->dots[r][v] =
                dot_q16(t->dots[r][v], in_every_lane(x[r * BLOCK_WORDS + i]), weights[v]);
    }
}

INLINE void add_q4_line(int rows, tile *t, const word *x, const word *codes)
{
    UNROLL
    for (int field = 0; field < 2; field++) {
        vi weights[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            weights[v] = (vi)((vu)load(codes + v * LANES) >> 4 * field & 0x0F0F0F0F);
        FOR_TILE(rows)
            t->dots[r][v] =
                dot_q4(t->dots[r][v], in_every_lane(x[r * BLOCK_WORDS + 4 * field]), weights[v]);
    }
}

INLINE void add_short_line(int rows, tile *t, const word *x, const word *codes)
{
    FOR_TILE(rows)
        t->dots[r][v] =
            dot_q4(t->dots[r][v], in_every_lane(x[r * BLOCK_WORDS]), (vi)load(codes + v * LANES));
}

INLINE void finish_coded_block(number_type type, int rows, const tile *t, row_of_sums *sums,
                               const word *x, const word *w, int column)
{
    vf scales[TILE_VECTORS] = { 0 };
    UNROLL
    for (int v = 0; v < TILE_VECTORS; v++)
        if (scale_words(type)) scales[v] = load_fp16(w + (column + v * LANES) / 2);
    FOR_TILE(rows) {
        const word *row = x + r * BLOCK_WORDS;
        vi dot = t->dots[r][v];
        if (type == TYPE_Q4) dot = dot_q4_finish(dot, in_every_lane(row[BYTES_OFFSET]));
        if (type == TYPE_SHORT_INT8) dot = add_halves(dot);
        vf value = __builtin_convertvector(dot, vf);
        /* An fp16 number times ROUNDER is exact. */
        if (type == TYPE_Q4) value = vfma((vf)dot, scales[v], scales[v] * -ROUNDER);
        float *sum = &sums[r][column + v * LANES];
        store(sum,
              vfma(value, type == TYPE_Q8 ? scales[v] : splat(row[BYTES_SCALE].f32), load(sum)));
    }
}

INLINE void add_coded_line(number_type type, int rows, tile *t, const word *x, const word *w,
                           int line, int column)
{
    const word *codes = w + scale_words(type) + line * TILE_COLUMNS + column;
    if (type == TYPE_Q8) add_q8_line(rows, t, x, w, line, column);
    if (type == TYPE_Q4) add_q4_line(rows, t, x + line, codes);
    if (type == TYPE_SHORT_INT8) add_short_line(rows, t, x + line, codes);
}

INLINE void add_coded_block(number_type type, int rows, row_of_sums *sums, const word *x,
                            const word *w, int column)
{
    /* The compiler would copy the block out of the loop over rows, into registers that the sums
     * need. For q4 that pays, since it unpacks the block once. */
    if (type == TYPE_SHORT_INT8) __asm__ volatile("" : "+r"(w));
    tile t;
    FOR_TILE(rows) {
        const vi offset = in_every_lane(x[r * BLOCK_WORDS + BYTES_OFFSET]);
        t.dots[r][v] = type == TYPE_Q8   ? (vi){ 0 }
                       : type == TYPE_Q4 ? dot_q4_start(offset)
                                         : offset;
    }
    if (holds_sums(type) ? rows == HELD_ROWS : type != TYPE_Q8) {
        UNROLL
        for (int line = 0; line < code_bits(type); line++)
            add_coded_line(type, rows, &t, x, w, line, column);
    } else {
        _Pragma("GCC unroll 1") for (int line = 0; line < code_bits(type); line++)
            add_coded_line(type, rows, &t, x, w, line, column);
    }
    finish_coded_block(type, rows, &t, sums, x, w, column);
}

#endif
