/* One block of weights in 8 or 4 bits, against a few rows. Its sum is an exact integer, which its
 * steps then bring into the floats. */
#ifndef UTTER_CPU_VECTOR_BLOCK_H
#define UTTER_CPU_VECTOR_BLOCK_H

#include "backends/cpu/kernels/vector_tile.h"

typedef float row_of_sums[TILE_COLUMNS];

INLINE vi in_every_lane(word x)
{
    return (vi)(x.bits + (vu){ 0 });
}

/* The codes that meet word i of the activations, for LANES outputs. */
INLINE vi widen_q8(const word *block, int i, int column)
{
    return load_bytes((const int16_t *)(block + STEP_WORDS) + i * TILE_COLUMNS + column);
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

INLINE void add_q8x8_line(int rows, tile *t, const word *x, const word *codes)
{
    FOR_TILE(rows)
        t->dots[r][v] = dot_bytes(t->dots[r][v], (vu)load(codes + v * LANES) ^ 0x80808080,
                                  in_every_lane(x[r * BLOCK_WORDS]));
}

INLINE void finish_coded_block(number_type type, int rows, const tile *t, row_of_sums *sums,
                               const word *x, const word *w, int column)
{
    vf steps[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < TILE_VECTORS; v++)
        steps[v] = load_halves(w + (column + v * LANES) / 2);
    FOR_TILE(rows) {
        const word *row = x + r * BLOCK_WORDS;
        vi dot = t->dots[r][v];
        if (type == TYPE_Q4) dot = dot_q4_finish(dot, in_every_lane(row[BYTES_OFFSET]));
        const vf step = type == TYPE_Q8 ? steps[v] : steps[v] * row[BYTES_STEP].f32;
        float *sum = &sums[r][column + v * LANES];
        store(sum, vfma(__builtin_convertvector(dot, vf), step, load(sum)));
    }
}

INLINE void add_coded_block(number_type type, int rows, row_of_sums *sums, const word *x,
                            const word *w, int column)
{
    tile t;
    FOR_TILE(rows)
        t.dots[r][v] = type == TYPE_Q8
                           ? (vi){ 0 }
                           : dot_q4_start(in_every_lane(x[r * BLOCK_WORDS + BYTES_OFFSET]));
    _Pragma("GCC unroll 1") for (int line = 0; line < code_bits(type); line++)
    {
        const word *codes = w + STEP_WORDS + line * TILE_COLUMNS + column;
        if (type == TYPE_Q8)
            add_q8_line(rows, &t, x, w, line, column);
        else if (type == TYPE_Q4)
            add_q4_line(rows, &t, x + line, codes);
        else
            add_q8x8_line(rows, &t, x + line, codes);
    }
    finish_coded_block(type, rows, &t, sums, x, w, column);
}

#endif
