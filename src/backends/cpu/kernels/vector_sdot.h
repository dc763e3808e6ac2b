/* A q8 or q4 block on Arm's dot products of signed bytes. A q16 activation is split into a high and
 * a low byte, and two products of bytes then give the same integer as one of 16 bits, in half the
 * instructions. */
#include <stdalign.h>

#include "backends/cpu/kernels/vector_block.h"
#include "backends/cpu/kernels/vector_matrix.h"

#if HAS_SIGNED_DOTS
_Static_assert((int)Q16_NORM + 1 < INT8_MAX * 256 + 128, "a high byte must hold its carry");

enum { BYTE_WORDS = BLOCK_VALUES / 4 }; /* in a block of bytes */

/* A row becomes its 32 high bytes and then its 32 low ones, all signed, in the order of its halves
 * of words. */
INLINE void split_rows(int rows, const word *x, word *to)
{
    for (int r = 0; r < rows; r++, x += BLOCK_WORDS, to += BLOCK_WORDS) {
        UNROLL
        for (int i = 0; i < BYTE_WORDS; i += LANES) {
            const uint8x16_t a = (uint8x16_t)load(x + 2 * i),
                             b = (uint8x16_t)load(x + 2 * i + LANES);
            const uint8x16_t low = vuzp1q_u8(a, b);
            store(to + i, (vf)vsraq_n_u8(vuzp2q_u8(a, b), low, 7));
            store(to + BYTE_WORDS + i, (vf)low);
        }
    }
}

/* Vector v of the codes that meet word i of the activations' bytes. */
INLINE vi codes_as_bytes(number_type type, const word *block, int i, int column, int v)
{
    const word *lines = block + scale_words(type);
    if (type == TYPE_Q4) {
        const uint8x16_t both = (uint8x16_t)load(lines + i % 4 * TILE_COLUMNS + column + v * LANES);
        return (vi)(i < 4 ? both & 15 : both >> 4);
    }
    const word *pairs = lines + i * TILE_COLUMNS + column / 2 + v / 2 * LANES;
    const vi16 a = (vi16)load(pairs), b = (vi16)load(pairs + TILE_COLUMNS / 2);
    return (vi)(v % 2 ? vzip2q_s16(a, b) : vzip1q_s16(a, b));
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
    FOR_TILE(BYTE_WORDS / 2) {
        const vi a = codes_as_bytes(type, w, 2 * r, column, v);
        const vi b = codes_as_bytes(type, w, 2 * r + 1, column, v);
        word *lines = to + 2 * r * PANEL;
        if (HAS_MATRIX_DOTS) {
            store(lines + 2 * v * LANES, (vf)vzip1q_s32(a, b));
            store(lines + (2 * v + 1) * LANES, (vf)vzip2q_s32(a, b));
        } else {
            store(lines + v * LANES, (vf)a);
            store(lines + PANEL + v * LANES, (vf)b);
        }
    }
}

/* The empty statement keeps the compiler from holding the codes in the registers of the sums. */
INLINE void add_unpacked_bytes(int rows, tile *t, const word *x, const word *codes)
{
    __asm__ volatile("" : "+r"(codes));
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

INLINE void add_unpacked_rows(number_type type, int rows, row_of_sums *sums, const word *x,
                              const word *codes, const word *w, int column)
{
    tile t;
    FOR_TILE(rows)
        t.dots[r][v] = first_byte_dots(type, x + r * BLOCK_WORDS);
    SWAP_SQUARES(TYPE_INT8, rows, t.dots);
    add_unpacked_bytes(rows, &t, x, codes);
    if (type == TYPE_Q8) {
        FOR_TILE(rows)
            t.dots[r][v] *= 256;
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
#else
#define split_rows(rows, x, to) (void)0
#define add_byte_rows(type, rows, sums, x, w, column) (void)0
#endif
