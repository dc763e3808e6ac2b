/* The matrix kernel, in vectors. Activations are broadcast, and weights are read in the order in
 * which they are packed. `type` is a constant wherever these functions are inlined. */
#include "backends/cpu/kernels/vector_sdot.h"

/* Two tiles of half the height need 10 loads a step in place of 14, which Intel's cores feel. But
 * their weights, and the next two tiles', must fit in L2. */
enum { MOST_SIDE_BY_SIDE = TILE_ROWS >= 12 ? 2 : 1, PAIRED_TILE_BYTES = 192 << 10 };

/* Vector v of a line of weights, which may span several panels. */
INLINE vf load_line(const word *w, int v, size_t panel_stride)
{
    return load(w + v * LANES / PANEL * panel_stride + v * LANES % PANEL);
}

/* Adds the first `words` of a block to `count` tiles that lie side by side. */
INLINE void add_block(number_type type, int rows, int count, tile *tiles, const word *x,
                      const word *w, size_t panel_stride, int words)
{
    if (in_squares(type)) {
        _Pragma("GCC unroll 2") for (int i = 0; i < words; i += 2)
            add_squares(type, rows, tiles, x + i, w + i * PANEL);
        return;
    }
    _Pragma("GCC unroll 2") for (int i = 0; i < words; i++)
    {
        vf weights[MOST_SIDE_BY_SIDE][TILE_VECTORS];
        UNROLL
        for (int v = 0; v < count * TILE_VECTORS; v++)
            weights[v / TILE_VECTORS][v % TILE_VECTORS] = load_line(w + i * PANEL, v, panel_stride);
        FOR_TILE(rows) {
            const word one = x[r * BLOCK_WORDS + i];
            const vu all = one.bits + (vu){ 0 };
            UNROLL
            for (int n = 0; n < count; n++) {
                vf *sum = &tiles[n].sums[r][v];
                vi *dot = &tiles[n].dots[r][v];
                if (type == TYPE_F32) *sum = vfma(splat(one.f32), weights[n][v], *sum);
                if (type == TYPE_BF16) *sum = dot_bf16(*sum, all, (vu)weights[n][v]);
                if (type == TYPE_Q16) *dot = dot_q16(*dot, (vi)all, (vi)weights[n][v]);
                if (type == TYPE_INT8)
                    *dot = dot_int8(*dot, x + r * BLOCK_WORDS + i, (vi)weights[n][v]);
            }
        }
    }
}

/* Where vector v of a tap's integer sums starts, given the tap's weights. */
INLINE vi first_dots(number_type type, const word *w, int v, size_t panel_stride)
{
    return type == TYPE_INT8 && !HAS_SIGNED_DOTS ? (vi)load_line(w, v, panel_stride) : (vi){ 0 };
}

#define FOR_TILES(rows, count)                                                                     \
    UNROLL                                                                                         \
    for (int n = 0; n < (count); n++)                                                              \
        FOR_TILE(rows)

INLINE void matmul_tiles(number_type type, int rows, int count, const matmul_args *p, int row,
                         int column, prefetcher *ahead)
{
    const size_t panel_stride = p->taps * tap_words(type, p->blocks);
    const word *w = p->weights + column / PANEL * panel_stride;
    const int words = type == TYPE_INT8 && p->half_block ? BLOCK_WORDS / 2 : BLOCK_WORDS;
    const int held = rows_held(type, rows);
    tile t[MOST_SIDE_BY_SIDE];
    FOR_TILES(held, count)
        t[n].sums[r][v] = (vf){ 0 };

    for (int k = 0; k < p->taps; k++) {
        const operand x = operand_at(p->x, row + p->tap_rows[k]);
        if (has_scales(type))
            FOR_TILES(held, count)
                t[n].dots[r][v] = first_dots(type, w, n * TILE_VECTORS + v, panel_stride);
        if (type == TYPE_INT8) w += PANEL;
        for (int b = 0; b < p->blocks; b++, w += BLOCK_WORDS * PANEL) {
            prefetch_lines(ahead);
            add_block(type, rows, count, t, x.words + b * x.block_stride, w, panel_stride, words);
        }
        if (has_scales(type))
            FOR_TILES(held, count)
                t[n].sums[r][v] = vfma(__builtin_convertvector(t[n].dots[r][v], vf),
                                       scales_of_row(type, rows, x.scales, r), t[n].sums[r][v]);
    }
    SWAP_SQUARES(type, rows, t->sums);
    if (has_scales(type))
        FOR_TILES(rows, count)
            t[n].sums[r][v] *= load(p->weight_scales + column + n * TILE_WIDTH + v * LANES);
    UNROLL
    for (int n = 0; n < count; n++)
        store_tile(rows, &t[n], p, row, column + n * TILE_WIDTH);
}

INLINE void matmul_columns(number_type type, int count, const matmul_args *p, int column)
{
    const int tall = tallest_tile(type) / count, short_tile = count > 1 || LANES == 4 ? 2 : 4;
    const int next = column + count * TILE_WIDTH;
    const size_t panel_stride = p->taps * tap_words(type, p->blocks);
    const word *later = p->next_weights ? p->next_weights + column / PANEL * panel_stride
                                        : p->weights + next / PANEL * panel_stride;
    const int columns = MIN(count * TILE_WIDTH, p->columns - (p->next_weights ? column : next));
    prefetcher ahead = { (const char *)later, DIV_UP(columns, DIV_UP(p->rows, tall)) };
    int row = 0;
    for (; row + tall <= p->rows; row += tall)
        matmul_tiles(type, tall, count, p, row, column, &ahead);
    for (; tall > short_tile && row + short_tile <= p->rows; row += short_tile)
        matmul_tiles(type, short_tile, count, p, row, column, &ahead);
    for (; row < p->rows; row++)
        matmul_tiles(type, 1, count, p, row, column, &ahead);
}

/* A lone row waits for memory, so it runs along several tiles at once. */
INLINE void matmul_streams(number_type type, const matmul_args *p)
{
    enum { SUBTILES = TILE_COLUMNS / TILE_WIDTH, STREAMS = WEIGHT_STREAMS / 2 }; /* of two panels */
    const size_t panel_stride = tap_words(type, p->blocks);
    const word *blocks = p->weights + (type == TYPE_INT8 ? PANEL : 0);
    const int tiles = DIV_UP(p->columns, TILE_COLUMNS), share = DIV_UP(tiles, STREAMS);
    /* A page of a cache is too short for the CPU to learn its stream. */
    const word *later = p->next_weights ? p->next_weights : p->weights + STREAM_AHEAD;
    for (int first = 0; first < share; first++) {
        tile t[STREAMS * SUBTILES];
        int columns[STREAMS * SUBTILES]; /* A stream that has run out repeats the last tile. */
        UNROLL
        for (int i = 0; i < STREAMS * SUBTILES; i++) {
            columns[i] = MIN(tiles - 1, first + i / SUBTILES * share) * TILE_COLUMNS +
                         i % SUBTILES * TILE_WIDTH;
            const word *offsets = p->weights + columns[i] / PANEL * panel_stride;
            FOR_TILE(rows_held(type, 1)) {
                t[i].sums[r][v] = (vf){ 0 };
                t[i].dots[r][v] = first_dots(type, offsets, v, panel_stride);
            }
        }
        for (int b = 0; b < p->blocks; b++) {
            UNROLL
            for (int i = 0; i < STREAMS * SUBTILES; i++) {
                const word *w =
                    blocks + columns[i] / PANEL * panel_stride + b * BLOCK_WORDS * PANEL;
                for (int panel = 0; panel < TILE_WIDTH / PANEL; panel++)
                    prefetch_words(later + (w - p->weights) + panel * panel_stride,
                                   BLOCK_WORDS * PANEL);
                add_block(type, 1, 1, &t[i], p->x.words + b * p->x.block_stride, w, panel_stride,
                          BLOCK_WORDS);
            }
        }
        UNROLL
        for (int i = 0; i < STREAMS * SUBTILES; i++) {
            if (first + i / SUBTILES * share >= tiles || columns[i] >= p->columns) continue;
            SWAP_SQUARES(type, 1, t[i].sums);
            SWAP_SQUARES(type, 1, t[i].dots);
            if (has_scales(type))
                FOR_TILE(1)
                    t[i].sums[r][v] = __builtin_convertvector(t[i].dots[r][v], vf) *
                                      p->x.scales[0] *
                                      load(p->weight_scales + columns[i] + v * LANES);
            store_tile(1, &t[i], p, 0, columns[i]);
        }
    }
}

INLINE void matmul(number_type type, const matmul_args *p)
{
    if (p->rows == 1 && p->taps == 1 && p->tap_rows[0] == 0) {
        matmul_streams(type, p);
        return;
    }
    int column = 0;
    if (MOST_SIDE_BY_SIDE > 1 &&
        tile_words(type, p->taps, p->blocks) * sizeof(word) <= PAIRED_TILE_BYTES)
        for (; column + TILE_WIDTH < p->columns; column += 2 * TILE_WIDTH)
            matmul_columns(type, MOST_SIDE_BY_SIDE, p, column);
    for (; column < p->columns; column += TILE_WIDTH)
        matmul_columns(type, 1, p, column);
}

static void matmul_f32(const matmul_args *p)
{
    matmul(TYPE_F32, p);
}

static void matmul_q16(const matmul_args *p)
{
    if (HAS_SIGNED_DOTS && p->rows >= 8)
        matmul_split(p);
    else
        matmul(TYPE_Q16, p);
}

static void matmul_bf16(const matmul_args *p)
{
    matmul(TYPE_BF16, p);
}

static void matmul_int8(const matmul_args *p)
{
    matmul(TYPE_INT8, p);
}

INLINE void narrow_rows(int rows, const matmul_args *p, int row, int column)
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
        matmul_store(p, row + r, column, vsum(sums[r]));
}

static void matmul_narrow(const matmul_args *p)
{
    for (int column = 0; column < p->columns; column++) {
        int row = 0;
        for (; row + 4 <= p->rows; row += 4)
            narrow_rows(4, p, row, column);
        for (; row < p->rows; row++)
            narrow_rows(1, p, row, column);
    }
}
