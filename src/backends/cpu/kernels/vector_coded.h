/* The matrix kernel for weights in 8 and 4 bits. A block's sum is an exact integer, which its steps
 * then bring into the floats. Those stay in L1, so every block of weights is fetched once and meets
 * all the rows, and several tiles can advance together. */
#include <stdalign.h>

#include "backends/cpu/kernels/vector_tile.h"

/* With more rows there is time to wait for memory, and fewer streams leave more of L1 free. */
enum { FEW_ROWS = 2 * 12 };

typedef float row_of_sums[TILE_COLUMNS];

INLINE vi in_every_lane(word x)
{
    return (vi)(x.bits + (vu){ 0 });
}

/* The low codes of each half, or the high ones. */
INLINE vi widen_q8(const word *codes, int field)
{
    return (vi)((vi16)((vu16)load(codes) << (8 - 8 * field)) >> 8);
}

INLINE void add_q8_line(int rows, tile *t, const word *x, const word *codes)
{
    UNROLL
    for (int field = 0; field < 2; field++) {
        vi weights[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            weights[v] = widen_q8(codes + v * LANES, field);
        FOR_TILE(rows)
            t->dots[r][v] =
                dot_q16(t->dots[r][v], in_every_lane(x[r * BLOCK_WORDS + field]), weights[v]);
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
            add_q8_line(rows, &t, x + 2 * line, codes);
        else if (type == TYPE_Q4)
            add_q4_line(rows, &t, x + line, codes);
        else
            add_q8x8_line(rows, &t, x + line, codes);
    }
    finish_coded_block(type, rows, &t, sums, x, w, column);
}

/* Widening q8 needs registers, and AVX2's tallest tile leaves none. So with many rows a block is
 * widened once, into memory. Returns the rows that it has done. */
INLINE int add_widened_rows(int rows, row_of_sums *sums, const word *x, const word *w, int column)
{
    vi wide[BLOCK_WORDS][TILE_VECTORS];
    UNROLL
    for (int i = 0; i < BLOCK_WORDS * TILE_VECTORS; i++) {
        const int line = i / TILE_VECTORS, v = i % TILE_VECTORS;
        wide[line][v] =
            widen_q8(w + STEP_WORDS + line / 2 * TILE_COLUMNS + column + v * LANES, line % 2);
    }
    int done = 0;
    for (; done + TILE_ROWS <= rows; done += TILE_ROWS, x += TILE_ROWS * BLOCK_WORDS) {
        tile t;
        FOR_TILE(TILE_ROWS)
            t.dots[r][v] = (vi){ 0 };
        _Pragma("GCC unroll 2") for (int i = 0; i < BLOCK_WORDS; i++)
        {
            FOR_TILE(TILE_ROWS)
                t.dots[r][v] =
                    dot_q16(t.dots[r][v], in_every_lane(x[r * BLOCK_WORDS + i]), wide[i][v]);
        }
        finish_coded_block(TYPE_Q8, TILE_ROWS, &t, sums + done, x, w, column);
    }
    return done;
}

INLINE void add_coded_rows(number_type type, int rows, row_of_sums *sums, const word *x,
                           const word *w)
{
    const bool is_cramped = type == TYPE_Q8 && LANES == 8;
    const int tall = is_cramped ? 4 : TILE_ROWS;
    prefetch_stream(w, coded_block_words(type));
    for (int column = 0; column < TILE_COLUMNS; column += TILE_WIDTH) {
        int r = is_cramped && rows > FEW_ROWS ? add_widened_rows(rows, sums, x, w, column) : 0;
        for (; r + tall <= rows; r += tall)
            add_coded_block(type, tall, sums + r, x + r * BLOCK_WORDS, w, column);
        for (; tall > 4 && r + 4 <= rows; r += 4)
            add_coded_block(type, 4, sums + r, x + r * BLOCK_WORDS, w, column);
        for (; r + 2 <= rows; r += 2)
            add_coded_block(type, 2, sums + r, x + r * BLOCK_WORDS, w, column);
        if (r < rows) add_coded_block(type, 1, sums + r, x + r * BLOCK_WORDS, w, column);
    }
}

INLINE void store_coded_row(number_type type, const float *sums, const product *p, int row,
                            int first)
{
    for (int column = first; column < MIN(first + TILE_COLUMNS, p->columns); column += TILE_WIDTH) {
        tile t;
        FOR_TILE(1)
            t.sums[r][v] =
                load(sums + column - first + v * LANES) * (type == TYPE_Q8 ? p->x.scales[row] : 1);
        store_tile(1, &t, p, row, column);
    }
}

/* Each stream is a run of `share` tiles, but the last may be shorter. */
INLINE void multiply_coded_rows(number_type type, const product *p, int row, int rows)
{
    alignas(CACHE_LINE) row_of_sums sums[WEIGHT_STREAMS * FEW_ROWS];
    const size_t words = tile_words(type, 1, p->blocks);
    const int tiles = DIV_UP(p->columns, TILE_COLUMNS);
    const int share = DIV_UP(tiles, rows <= FEW_ROWS ? WEIGHT_STREAMS : WEIGHT_STREAMS / 2);
    for (int first = 0; first < share; first++) {
        const int streams = DIV_UP(tiles - first, share);
        memset(sums, 0, (size_t)streams * rows * sizeof *sums);
        const word *x = operand_at(p->x, row).words, *w = p->weights + first * words;
        for (int b = 0; b < p->blocks; b++, x += p->x.block_stride, w += coded_block_words(type))
            for (int s = 0; s < streams; s++)
                add_coded_rows(type, rows, sums + s * rows, x, w + s * share * words);
        for (int s = 0; s < streams; s++)
            for (int r = 0; r < rows; r++)
                store_coded_row(type, sums[s * rows + r], p, row + r,
                                (first + s * share) * TILE_COLUMNS);
    }
}

INLINE void multiply_coded(number_type type, const product *p)
{
    if (p->rows == 1) /* The same, with no loops over rows. */
        multiply_coded_rows(type, p, 0, 1);
    else
        for (int row = 0; row < p->rows; row += 2 * FEW_ROWS)
            multiply_coded_rows(type, p, row, MIN(2 * FEW_ROWS, p->rows - row));
}

static void multiply_q8(const product *p)
{
    multiply_coded(TYPE_Q8, p);
}

static void multiply_q4(const product *p)
{
    multiply_coded(TYPE_Q4, p);
}

static void multiply_q8x8(const product *p)
{
    multiply_coded(TYPE_Q8X8, p);
}
