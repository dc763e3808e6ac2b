/* q4, q8 and q16 on Arm's dot products of signed bytes. Each 16-bit number is split into a high and
 * a low byte, whose products give the same integers: 16-bit products have a quarter of the width,
 * and on most cores half of the pipes. */
#ifndef UTTER_CPU_VECTOR_SDOT_H
#define UTTER_CPU_VECTOR_SDOT_H

#include <stdalign.h>

#include "backends/cpu/kernels/vector_block.h"
#include "backends/cpu/kernels/vector_matrix.h"

#if HAS_SIGNED_DOTS
_Static_assert((int)Q16_NORM + 1 < INT8_MAX * 256 + 128, "a high byte must hold its carry");

enum { BYTE_WORDS = BLOCK_VALUES / 4 }; /* in a block of bytes */

typedef struct {
    vi high, low;
} byte_planes;

/* Word i of each plane has the signed bytes of words i and i + 8 of a q16 block, alternately. */
INLINE byte_planes split_words(const word *first, const word *second)
{
    const uint8x16_t a = (uint8x16_t)load(first), b = (uint8x16_t)load(second);
    const uint8x16_t low = vtrn1q_u8(a, b);
    return (byte_planes){ (vi)vsraq_n_u8(vtrn2q_u8(a, b), low, 7), (vi)low };
}

/* A row becomes its 32 high bytes and then its 32 low ones. */
INLINE void split_rows(int rows, const word *x, word *to)
{
    for (int r = 0; r < rows; r++, x += BLOCK_WORDS, to += BLOCK_WORDS) {
        UNROLL
        for (int i = 0; i < BYTE_WORDS; i += LANES) {
            const byte_planes planes = split_words(x + i, x + BYTE_WORDS + i);
            store(to + i, (vf)planes.high);
            store(to + BYTE_WORDS + i, (vf)planes.low);
        }
    }
}

/* Writes vector v of two lines of a panel of int8 weights. */
INLINE void store_two_lines(word *lines, int v, vi first, vi second)
{
    if (HAS_MATRIX_DOTS) {
        store(lines + 2 * v * LANES, (vf)vzip1q_s32(first, second));
        store(lines + (2 * v + 1) * LANES, (vf)vzip2q_s32(first, second));
    } else {
        store(lines + v * LANES, (vf)first);
        store(lines + PANEL + v * LANES, (vf)second);
    }
}

/* The empty statement keeps the compiler from holding operands in the registers of the sums. */
INLINE void add_unpacked_bytes(int rows, tile *t, const word *x, const word *codes)
{
    __asm__ volatile("" : "+r"(x), "+r"(codes));
    UNROLL
    for (int i = 0; i < BYTE_WORDS; i += 1 + HAS_MATRIX_DOTS) {
        if (HAS_MATRIX_DOTS)
            add_squares(TYPE_INT8, rows, t, x + i, codes + i * PANEL);
        else
            FOR_TILE(rows)
                t->dots[r][v] = dot_int8(t->dots[r][v], x + r * BLOCK_WORDS + i,
                                         (vi)load(codes + i * PANEL + v * LANES));
    }
}

INLINE void shift_dots(int rows, tile *t)
{
    FOR_TILE(rows)
        t->dots[r][v] = (vi)((vu)t->dots[r][v] << 8);
}

/* ---- q4 and q8 ------------------------------------------------------------------------------- */

/* Vector v of the codes that meet word i of the activations' bytes. */
INLINE vi codes_as_bytes(number_type type, const word *block, int i, int column, int v)
{
    const word *lines = block + scale_words(type);
    if (type == TYPE_Q4) {
        const uint8x16_t both = (uint8x16_t)load(lines + i % 4 * TILE_COLUMNS + column + v * LANES);
        return (vi)(i < 4 ? both & 15 : both >> 4);
    }
    const word *pairs = lines + i * TILE_COLUMNS / 2 + column / 2 + v / 2 * LANES;
    const int8x16_t a = (int8x16_t)load(pairs),
                    b = (int8x16_t)load(pairs + BYTE_WORDS * TILE_COLUMNS / 2);
    return (vi)(v % 2 ? vzip2q_s8(a, b) : vzip1q_s8(a, b));
}

INLINE vi first_byte_dots(number_type type, const word *row)
{
    return type == TYPE_Q4 ? in_every_lane(row[BYTES_OFFSET]) : (vi){ 0 };
}

/* For one or two rows, the codes go straight from the block to the products. The sums of q8's high
 * bytes are further rows of the tile. */
INLINE void add_few_byte_rows(number_type type, int rows, row_of_sums *sums, const word *x,
                              const word *w, int column)
{
    const int low = type == TYPE_Q8 ? BYTE_WORDS : 0;
    tile t;
    FOR_TILE(rows)
        t.dots[r][v] = t.dots[rows + r][v] = first_byte_dots(type, x + r * BLOCK_WORDS);
    UNROLL
    for (int i = 0; i < BYTE_WORDS; i++) {
        FOR_TILE(rows) {
            const vi codes = codes_as_bytes(type, w, i, column, v);
            const word *own = x + r * BLOCK_WORDS + i;
            t.dots[r][v] = dot_int8(t.dots[r][v], own + low, codes);
            if (low) t.dots[rows + r][v] = dot_int8(t.dots[rows + r][v], own, codes);
        }
    }
    if (low)
        FOR_TILE(rows)
            t.dots[r][v] += t.dots[rows + r][v] * 256;
    finish_coded_block(type, rows, &t, sums, x, w, column);
}

/* Writes the codes as half a block of one panel of int8 weights. */
INLINE void unpack_block(number_type type, word *to, const word *w, int column)
{
    FOR_TILE(BYTE_WORDS / 2)
        store_two_lines(to + 2 * r * PANEL, v, codes_as_bytes(type, w, 2 * r, column, v),
                        codes_as_bytes(type, w, 2 * r + 1, column, v));
}

INLINE void add_unpacked_rows(number_type type, int rows, row_of_sums *sums, const word *x,
                              const word *codes, const word *w, int column)
{
    tile t;
    FOR_TILE(rows)
        t.dots[r][v] = first_byte_dots(type, x + r * BLOCK_WORDS);
    SWAP_SQUARES(TYPE_INT8, rows, t.dots);
    add_unpacked_bytes(rows, &t, x, codes);
    if (type == TYPE_Q8) {
        shift_dots(rows, &t);
        add_unpacked_bytes(rows, &t, x + BYTE_WORDS, codes);
    }
    SWAP_SQUARES(TYPE_INT8, rows, t.dots);
    finish_coded_block(type, rows, &t, sums, x, w, column);
}

/* For q8, x has been split. Four rows or more repay unpacking the block once, into L1. A taller
 * tile would leave no registers for the scales. */
INLINE void add_byte_rows(number_type type, int rows, row_of_sums *sums, const word *x,
                          const word *w, int column)
{
    int r = 0;
    if (rows >= 4) {
        alignas(CACHE_LINE) word codes[BYTE_WORDS * PANEL];
        unpack_block(type, codes, w, column);
        for (; r + 4 <= rows; r += 4)
            add_unpacked_rows(type, 4, sums + r, x + r * BLOCK_WORDS, codes, w, column);
    }
    for (; r + 2 <= rows; r += 2)
        add_few_byte_rows(type, 2, sums + r, x + r * BLOCK_WORDS, w, column);
    if (r < rows) add_few_byte_rows(type, 1, sums + r, x + r * BLOCK_WORDS, w, column);
}

/* ---- q16 ------------------------------------------------------------------------------------- */

enum { SPLIT_ROWS = 48 };

/* One block of one panel, by Horner's rule in 256. It rounds the rows up to fours, and leaves their
 * dots in the form of the instructions. */
INLINE void add_split_block(int rows, vi (*dots)[TILE_VECTORS], const word *x, const word *w)
{
    alignas(CACHE_LINE) word high[BYTE_WORDS * PANEL], low[BYTE_WORDS * PANEL];
    alignas(CACHE_LINE) word split[(SPLIT_ROWS + 1) * BLOCK_WORDS]; /* with a row of slack */
    FOR_TILE(BYTE_WORDS / 2) {
        const word *line = w + 2 * r * PANEL + v * LANES, *partner = line + BYTE_WORDS * PANEL;
        const byte_planes a = split_words(line, partner);
        const byte_planes b = split_words(line + PANEL, partner + PANEL);
        store_two_lines(high + 2 * r * PANEL, v, a.high, b.high);
        store_two_lines(low + 2 * r * PANEL, v, a.low, b.low);
    }
    split_rows(ROUND_UP(rows, 4), x, split);
    for (int first = 0; first < rows; first += 4) {
        const word *own = split + first * BLOCK_WORDS;
        tile t;
        FOR_TILE(4)
            t.dots[r][v] = (vi){ 0 };
        add_unpacked_bytes(4, &t, own, high);
        shift_dots(4, &t);
        add_unpacked_bytes(4, &t, own, low);
        add_unpacked_bytes(4, &t, own + BYTE_WORDS, high);
        shift_dots(4, &t);
        add_unpacked_bytes(4, &t, own + BYTE_WORDS, low);
        FOR_TILE(4)
            dots[first + r][v] += t.dots[r][v];
    }
}

INLINE void matmul_split_panel(const matmul_args *p, int row, int rows, int column)
{
    const word *w = p->weights + column / PANEL * panel_words(p->taps, p->blocks);
    vf sums[SPLIT_ROWS][TILE_VECTORS];
    vi dots[SPLIT_ROWS][TILE_VECTORS];
    memset(sums, 0, rows * sizeof *sums);
    for (int k = 0; k < p->taps; k++) {
        const operand x = operand_at(p->x, row + p->tap_rows[k]);
        memset(dots, 0, ROUND_UP(rows, 4) * sizeof *dots);
        for (int b = 0; b < p->blocks; b++, w += BLOCK_WORDS * PANEL) {
            prefetch_words(w + BLOCK_WORDS * PANEL, BLOCK_WORDS * PANEL);
            add_split_block(rows, dots, x.words + b * x.block_stride, w);
        }
        for (int i = 0; i < rows; i++) {
            if (i % 2 == 0) SWAP_SQUARES(TYPE_INT8, 2, dots + i);
            FOR_TILE(1)
                sums[i][v] =
                    vfma(__builtin_convertvector(dots[i][v], vf), splat(x.scales[i]), sums[i][v]);
        }
    }
    for (int i = 0; i < rows; i++) {
        tile t;
        FOR_TILE(1)
            t.sums[r][v] = sums[i][v] * load(p->weight_scales + column + v * LANES);
        store_tile(1, &t, p, row + i, column);
    }
}

/* The q16 matmul, for rows enough to repay splitting the weights. */
INLINE void matmul_split(const matmul_args *p)
{
    for (int column = 0; column < p->columns; column += PANEL)
        for (int row = 0; row < p->rows; row += SPLIT_ROWS)
            matmul_split_panel(p, row, MIN(SPLIT_ROWS, p->rows - row), column);
}
#else
#define matmul_split(p) (void)0
#define split_rows(rows, x, to) (void)0
#define add_byte_rows(type, rows, sums, x, w, column) (void)0
#endif

#endif
