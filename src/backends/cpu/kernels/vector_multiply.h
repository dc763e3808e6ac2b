/* The matrix kernel, in vectors. Activations are broadcast, and weights are read in the order in
 * which they are packed. `type` is a constant wherever these functions are inlined. */
#include "backends/cpu/kernels/vector_tile.h"

INLINE void add_block(number_type type, int rows, tile *t, const word *x, const word *w,
                      size_t panel_stride)
{
    _Pragma("GCC unroll 2") for (int i = 0; i < BLOCK_WORDS; i++)
    {
        vf weights[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            weights[v] = load(w + v * LANES / PANEL * panel_stride + i * PANEL + v * LANES % PANEL);
        FOR_TILE(rows) {
            const word one = x[r * BLOCK_WORDS + i];
            const vu all = one.bits + (vu){ 0 };
            if (type == TYPE_F32) t->sums[r][v] = vfma(splat(one.f32), weights[v], t->sums[r][v]);
            if (type == TYPE_BF16) t->sums[r][v] = dot_bf16(t->sums[r][v], all, (vu)weights[v]);
            if (type == TYPE_Q16) t->dots[r][v] = dot_q16(t->dots[r][v], (vi)all, (vi)weights[v]);
        }
    }
}

INLINE void multiply_tile(number_type type, int rows, const product *p, int row, int column,
                          prefetcher *ahead)
{
    const size_t panel_stride = panel_words(p->taps, p->blocks);
    const word *w = p->weights + column / PANEL * panel_stride;
    tile t;
    FOR_TILE(rows)
        t.sums[r][v] = (vf){ 0 };

    for (int k = 0; k < p->taps; k++) {
        const operand x = operand_at(p->x, row + p->tap_rows[k]);
        if (type == TYPE_Q16)
            FOR_TILE(rows)
                t.dots[r][v] = (vi){ 0 };
        for (int b = 0; b < p->blocks; b++, w += BLOCK_WORDS * PANEL) {
            prefetch_lines(ahead);
            add_block(type, rows, &t, x.words + b * x.block_stride, w, panel_stride);
        }
        if (type == TYPE_Q16)
            FOR_TILE(rows)
                t.sums[r][v] = vfma(__builtin_convertvector(t.dots[r][v], vf), splat(x.scales[r]),
                                    t.sums[r][v]);
    }
    if (type == TYPE_Q16)
        FOR_TILE(rows)
            t.sums[r][v] *= load(p->weight_scales + column + v * LANES);
    store_tile(rows, &t, p, row, column);
}

/* A lone row waits for memory, so it runs along several tiles at once. */
INLINE void multiply_streams(number_type type, const product *p)
{
    enum { PARTS = TILE_COLUMNS / TILE_WIDTH, STREAMS = WEIGHT_STREAMS / 2 }; /* of two panels */
    const size_t panel_stride = panel_words(1, p->blocks);
    const int tiles = DIV_UP(p->columns, TILE_COLUMNS), share = DIV_UP(tiles, STREAMS);
    for (int first = 0; first < share; first++) {
        tile t[STREAMS * PARTS];
        int columns[STREAMS * PARTS]; /* A stream that has run out repeats the last tile. */
        UNROLL
        for (int i = 0; i < STREAMS * PARTS; i++) {
            columns[i] =
                MIN(tiles - 1, first + i / PARTS * share) * TILE_COLUMNS + i % PARTS * TILE_WIDTH;
            FOR_TILE(1)
                t[i].sums[r][v] = (vf)(t[i].dots[r][v] = (vi){ 0 });
        }
        for (int b = 0; b < p->blocks; b++) {
            UNROLL
            for (int i = 0; i < STREAMS * PARTS; i++) {
                const word *w =
                    p->weights + columns[i] / PANEL * panel_stride + b * BLOCK_WORDS * PANEL;
                for (int panel = 0; panel < TILE_WIDTH / PANEL; panel++)
                    prefetch_stream(w + panel * panel_stride, BLOCK_WORDS * PANEL);
                add_block(type, 1, &t[i], p->x.words + b * p->x.block_stride, w, panel_stride);
            }
        }
        UNROLL
        for (int i = 0; i < STREAMS * PARTS; i++) {
            if (first + i / PARTS * share >= tiles || columns[i] >= p->columns) continue;
            if (type == TYPE_Q16)
                FOR_TILE(1)
                    t[i].sums[r][v] = __builtin_convertvector(t[i].dots[r][v], vf) *
                                      p->x.scales[0] *
                                      load(p->weight_scales + columns[i] + v * LANES);
            store_tile(1, &t[i], p, 0, columns[i]);
        }
    }
}

INLINE void multiply(number_type type, int tall, const product *p)
{
    if (p->rows == 1 && p->taps == 1 && p->tap_rows[0] == 0) {
        multiply_streams(type, p);
        return;
    }
    const size_t panel_stride = panel_words(p->taps, p->blocks);
    const int lines = DIV_UP(TILE_WIDTH, DIV_UP(p->rows, tall));
    for (int column = 0; column < p->columns; column += TILE_WIDTH) {
        const int next = column + TILE_WIDTH;
        prefetcher ahead = { (const char *)(p->weights + next / PANEL * panel_stride),
                             next < p->columns ? lines : 0 };
        int row = 0;
        for (; row + tall <= p->rows; row += tall)
            multiply_tile(type, tall, p, row, column, &ahead);
        for (; tall > 4 && row + 4 <= p->rows; row += 4)
            multiply_tile(type, 4, p, row, column, &ahead);
        for (; row < p->rows; row++)
            multiply_tile(type, 1, p, row, column, &ahead);
    }
}

static void multiply_f32(const product *p)
{
    multiply(TYPE_F32, TILE_ROWS, p);
}

static void multiply_q16(const product *p)
{
    multiply(TYPE_Q16, TILE_ROWS, p);
}

static void multiply_bf16(const product *p)
{
    multiply(TYPE_BF16, TILE_ROWS, p);
}

INLINE void narrow_rows(int rows, const product *p, int row, int column)
{
    const word *w = p->weights + (size_t)column * p->taps * p->blocks * BLOCK_WORDS;
    vf sums[4] = { 0 };
    for (int k = 0; k < p->taps; k++) {
        const word *x = operand_at(p->x, row + p->tap_rows[k]).words;
        for (int b = 0; b < p->blocks; b++, w += BLOCK_WORDS, x += p->x.block_stride)
            for (int i = 0; i < BLOCK_WORDS; i += LANES)
                for (int r = 0; r < rows; r++)
                    sums[r] = vfma(load(x + r * BLOCK_WORDS + i), load(w + i), sums[r]);
    }
    for (int r = 0; r < rows; r++)
        product_store(p, row + r, column, vsum(sums[r]));
}

static void multiply_narrow(const product *p)
{
    for (int column = 0; column < p->columns; column++) {
        int row = 0;
        for (; row + 4 <= p->rows; row += 4)
            narrow_rows(4, p, row, column);
        for (; row < p->rows; row++)
            narrow_rows(1, p, row, column);
    }
}
