/* The matrix kernel for weights in 8 and 4 bits. Codes are widened in registers and multiplied as
 * q16; a block's sum is an exact integer, which its step then brings into the floats. */
#include "backends/cpu/kernels/vector_tile.h"

/* A lone row spends its time waiting for memory, so it asks for each line this far ahead. */
enum { STREAM_AHEAD = 4096 };

INLINE vi widen(int bits, vf codes, int field)
{
    return (vi)((vi16)((vu16)codes << (16 - bits * (field + 1))) >> (16 - bits));
}

INLINE void add_coded_block(int bits, int rows, tile *t, const word *x, const word *w, int column)
{
    const int fields = 16 / bits;
    FOR_TILE(rows)
        t->dots[r][v] = (vi){ 0 };
    _Pragma("GCC unroll 1") for (int line = 0; line < bits; line++)
    {
        const word *codes = w + STEP_WORDS + line * TILE_COLUMNS + column;
        UNROLL
        for (int field = 0; field < fields; field++) {
            vi weights[TILE_VECTORS];
            UNROLL
            for (int v = 0; v < TILE_VECTORS; v++)
                weights[v] = widen(bits, load(codes + v * LANES), field);
            FOR_TILE(rows) {
                const vu all = x[r * BLOCK_WORDS + line * fields + field].bits + (vu){ 0 };
                t->dots[r][v] = dot_q16(t->dots[r][v], (vi)all, weights[v]);
            }
        }
    }
    FOR_TILE(rows)
        t->sums[r][v] = vfma(__builtin_convertvector(t->dots[r][v], vf),
                             load_halves(w + (column + v * LANES) / 2), t->sums[r][v]);
}

INLINE void multiply_coded_tile(number_type type, int rows, const product *p, int row, int column,
                                prefetcher *ahead)
{
    const word *w = p->weights + column / TILE_COLUMNS * tile_words(type, 1, p->blocks);
    const operand x = operand_at(p->x, row);
    tile t;
    FOR_TILE(rows)
        t.sums[r][v] = (vf){ 0 };
    for (int b = 0; b < p->blocks; b++, w += coded_block_words(type)) {
        prefetch_lines(ahead);
        add_coded_block(code_bits(type), rows, &t, x.words + b * x.block_stride, w,
                        column % TILE_COLUMNS);
    }
    FOR_TILE(rows)
        t.sums[r][v] *= x.scales[r];
    store_tile(rows, &t, p, row, column);
}

INLINE void multiply_coded(number_type type, const product *p)
{
    const size_t words = tile_words(type, 1, p->blocks);
    const int rest = p->rows % TILE_ROWS;
    const int passes =
        (p->rows / TILE_ROWS + rest / 4 + rest % 4 / 2 + rest % 2) * (TILE_COLUMNS / TILE_WIDTH);
    const int lines = DIV_UP((int)coded_block_words(type) / BLOCK_WORDS, passes);
    const size_t distance = passes == 1 ? STREAM_AHEAD : words * sizeof(word);

    prefetcher ahead = { .lines = lines };
    for (int column = 0; column < p->columns; column += TILE_WIDTH) {
        if (column % TILE_COLUMNS == 0)
            ahead.next = (const char *)(p->weights + column / TILE_COLUMNS * words) + distance;
        int row = 0;
        for (; row + TILE_ROWS <= p->rows; row += TILE_ROWS)
            multiply_coded_tile(type, TILE_ROWS, p, row, column, &ahead);
        for (; TILE_ROWS > 4 && row + 4 <= p->rows; row += 4)
            multiply_coded_tile(type, 4, p, row, column, &ahead);
        for (; row + 2 <= p->rows; row += 2)
            multiply_coded_tile(type, 2, p, row, column, &ahead);
        if (row < p->rows) multiply_coded_tile(type, 1, p, row, column, &ahead);
    }
}

static void multiply_q8(const product *p)
{
    multiply_coded(TYPE_Q8, p);
}

static void multiply_q4(const product *p)
{
    multiply_coded(TYPE_Q4, p);
}
