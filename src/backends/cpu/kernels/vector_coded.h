/* The matrix kernel for weights in 8 and 4 bits. As a rule its sums stay in L1, so every block of
 * weights is fetched once and meets all the rows, and several tiles can advance together. */
#include <stdalign.h>

#include "backends/cpu/kernels/vector_paired.h"
#include "backends/cpu/kernels/vector_sdot.h"

/* With more rows there is time to wait for memory, and fewer streams leave more of L1 free. */
enum { FEW_ROWS = 2 * 12 };

INLINE void add_coded_rows(number_type type, int rows, row_of_sums *sums, const word *x,
                           const word *row_terms, const word *w)
{
    const int tall = tallest_tile(type);
    prefetch_words(w + STREAM_AHEAD, coded_block_words(type));
    for (int column = 0; column < TILE_COLUMNS; column += TILE_WIDTH) {
        if (HAS_SIGNED_DOTS) {
            add_byte_rows(type, rows, sums, x, w, column);
            continue;
        }
        int r = pairs_up(type, rows) ? add_paired_rows(rows, sums, x, row_terms, w, column) : 0;
        for (; r + tall <= rows; r += tall)
            add_coded_block(type, tall, sums + r, x + r * BLOCK_WORDS, w, column);
        for (; tall > 4 && r + 4 <= rows; r += 4)
            add_coded_block(type, 4, sums + r, x + r * BLOCK_WORDS, w, column);
        for (; r + 2 <= rows; r += 2)
            add_coded_block(type, 2, sums + r, x + r * BLOCK_WORDS, w, column);
        if (r < rows) add_coded_block(type, 1, sums + r, x + r * BLOCK_WORDS, w, column);
    }
}

INLINE void store_coded_rows(number_type type, int rows, row_of_sums *sums, const matmul_args *p,
                             int row, int first)
{
    for (int column = first; column < MIN(first + TILE_COLUMNS, p->columns); column += TILE_WIDTH) {
        tile t;
        FOR_TILE(rows) {
            t.sums[r][v] = load(&sums[r][column - first + v * LANES]);
            if (type == TYPE_Q8) t.sums[r][v] *= p->x.scales[row + r];
            if (type == TYPE_SHORT_INT8)
                t.sums[r][v] *= load(p->weight_scales + column + v * LANES);
        }
        store_tile(rows, &t, p, row, column);
    }
}

/* Each stream is a run of `share` tiles, but the last may be shorter. */
INLINE void matmul_coded_rows(number_type type, const matmul_args *p, int row, int rows)
{
    alignas(CACHE_LINE) row_of_sums sums[WEIGHT_STREAMS * FEW_ROWS];
    alignas(CACHE_LINE) word split[(2 * FEW_ROWS + 1) * BLOCK_WORDS]; /* with a row of slack */
    const bool splits = HAS_SIGNED_DOTS && type == TYPE_Q8;
    const size_t words = tile_words(type, p->taps, p->blocks);
    const int tiles = DIV_UP(p->columns, TILE_COLUMNS);
    const int share = DIV_UP(tiles, rows <= FEW_ROWS ? WEIGHT_STREAMS : WEIGHT_STREAMS / 2);
    for (int first = 0; first < share; first++) {
        const int streams = DIV_UP(tiles - first, share);
        memset(sums, 0, (size_t)streams * rows * sizeof *sums);
        const word *w = p->weights + first * words;
        for (int k = 0; k < p->taps; k++) {
            const word *x = operand_at(p->x, row + p->tap_rows[k]).words;
            for (int b = 0; b < p->blocks; b++) {
                word row_terms[2 * FEW_ROWS];
                if (pairs_up(type, rows)) find_row_terms(rows, x, row_terms);
                if (splits) split_rows(rows, x, split);
                for (int s = 0; s < streams; s++)
                    add_coded_rows(type, rows, sums + s * rows, splits ? split : x, row_terms,
                                   w + s * share * words);
                x += p->x.block_stride;
                w += coded_block_words(type);
            }
        }
        for (int s = 0; s < streams; s++) {
            const int column = (first + s * share) * TILE_COLUMNS;
            int r = 0;
            for (; r + 4 <= rows; r += 4)
                store_coded_rows(type, 4, sums + s * rows + r, p, row + r, column);
            for (; r < rows; r++)
                store_coded_rows(type, 1, sums + s * rows + r, p, row + r, column);
        }
    }
}

/* With 8-bit activations a block is brief, and storing the sums after each takes a fifth of the
 * time. Here the sums stay in registers, and a tile's weights come from L2 again for every few
 * rows. */
INLINE void matmul_coded_tile(number_type type, const matmul_args *p, int column)
{
    const size_t words = tile_words(type, 1, p->blocks);
    const word *weights = p->weights + column / TILE_COLUMNS * words;
    const int lines = (int)coded_block_words(type) / BLOCK_WORDS;
    prefetcher ahead = { (const char *)(weights + words),
                         DIV_UP(lines, DIV_UP(p->rows, HELD_ROWS)) };
    for (int done = 0; done < p->rows; done += HELD_ROWS) {
        const int row = MIN(done, p->rows - HELD_ROWS); /* The last rows overlap those before. */
        const word *x = operand_at(p->x, row).words, *w = weights;
        row_of_sums sums[HELD_ROWS];
        FOR_TILE(HELD_ROWS)
            store(&sums[r][v * LANES], (vf){ 0 });
        for (int b = 0; b < p->blocks; b++, x += p->x.block_stride, w += coded_block_words(type)) {
            prefetch_lines(&ahead);
            add_coded_block(type, HELD_ROWS, sums, x, w, 0);
        }
        for (int r = done - row; r < HELD_ROWS; r++)
            store_coded_rows(type, 1, sums + r, p, row + r, column);
    }
}

INLINE void matmul_coded(number_type type, const matmul_args *p)
{
    if (p->rows == 1) /* A constant count removes the loops over rows. */
        matmul_coded_rows(type, p, 0, 1);
    else if (p->rows == 2) /* as with guidance */
        matmul_coded_rows(type, p, 0, 2);
    else if (holds_sums(type) && p->rows >= FEW_ROWS)
        for (int column = 0; column < p->columns; column += TILE_COLUMNS)
            matmul_coded_tile(type, p, column);
    else
        for (int row = 0; row < p->rows; row += 2 * FEW_ROWS)
            matmul_coded_rows(type, p, row, MIN(2 * FEW_ROWS, p->rows - row));
}

static void matmul_q8(const matmul_args *p)
{
    matmul_coded(TYPE_Q8, p);
}

static void matmul_q4(const matmul_args *p)
{
    matmul_coded(TYPE_Q4, p);
}

static void matmul_short_int8(const matmul_args *p)
{
    matmul_coded(TYPE_SHORT_INT8, p);
}
