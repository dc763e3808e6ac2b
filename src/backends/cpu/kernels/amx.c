/* The bf16 and int8 matmuls on Intel's tile unit. Sixteen rows of a block of activations, and one
 * block of a panel of weights, are each already a tile: 16 rows of 64 bytes, one after the other.
 *
 * Tiles 0 to 3 hold 32 x 32 sums, 4 and 5 activations, and 6 and 7 weights. */
#include <stdalign.h>
#include <stdatomic.h>

#include "backends/cpu/kernels/amx_instructions.h"
#include "backends/cpu/kernels/kernels.h"

enum { HALF = 16, ROWS = 2 * HALF, LINE = BLOCK_WORDS * sizeof(word) };
_Static_assert((int)ROWS <= (int)ROW_SLACK, "the last tile reads whole rows of slack");

static alignas(CACHE_LINE) const tile_config FULL_TILES = {
    .palette = 1,
    .row_bytes = { LINE, LINE, LINE, LINE, LINE, LINE, LINE, LINE },
    .rows = { HALF, HALF, HALF, HALF, HALF, HALF, HALF, HALF },
};

typedef word tile_sums[ROWS][TILE_COLUMNS];

#define tile_dot(type, sums, x, w)                                                                 \
    do {                                                                                           \
        if ((type) == TYPE_INT8)                                                                   \
            tile_dot_int8(sums, x, w);                                                             \
        else                                                                                       \
            tile_dot_bf16(sums, x, w);                                                             \
    } while (0)

/* `w` is the first block of tap k, in the first of two panels. */
static inline void add_tap(number_type type, const matmul_args *p, int row, int k, const word *w)
{
    const size_t panel_stride = p->taps * tap_words(type, p->blocks);
    const bool lower_half = row + HALF < p->rows;
    const word *x = operand_at(p->x, row + p->tap_rows[k]).words;
    for (int b = 0; b < p->blocks; b++, x += p->x.block_stride, w += BLOCK_WORDS * PANEL) {
        tile_load(4, x, LINE);
        tile_load(6, w, LINE);
        tile_dot(type, 0, 4, 6);
        tile_load(7, w + panel_stride, LINE);
        tile_dot(type, 1, 4, 7);
        if (!lower_half) continue;
        tile_load(5, x + HALF * BLOCK_WORDS, LINE);
        tile_dot(type, 2, 5, 6);
        tile_dot(type, 3, 5, 7);
    }
}

static inline void zero_sums(void)
{
    tile_zero(0);
    tile_zero(1);
    tile_zero(2);
    tile_zero(3);
}

static inline void store_sums(tile_sums sums)
{
    tile_store(0, &sums[0][0], sizeof sums[0]);
    tile_store(1, &sums[0][PANEL], sizeof sums[0]);
    tile_store(2, &sums[HALF][0], sizeof sums[0]);
    tile_store(3, &sums[HALF][PANEL], sizeof sums[0]);
}

static void sum_bf16(const matmul_args *p, int row, int column, tile_sums sums)
{
    const size_t tap = tap_words(TYPE_BF16, p->blocks);
    zero_sums();
    for (int k = 0; k < p->taps; k++)
        add_tap(TYPE_BF16, p, row, k, p->weights + (column / PANEL * p->taps + k) * tap);
    store_sums(sums);
}

/* Each row has its own scale, so the integers leave the tiles after each tap. The floats are then
 * made in the vector kernel's order, and have its bits. */
static void sum_int8(const matmul_args *p, int row, int column, tile_sums sums, tile_sums dots)
{
    const size_t tap = tap_words(TYPE_INT8, p->blocks);
    const int rows = MIN(ROWS, p->rows - row);
    memset(sums, 0, rows * sizeof *sums);
    for (int k = 0; k < p->taps; k++) {
        const word *w = p->weights + (column / PANEL * p->taps + k) * tap;
        uint32_t offsets[TILE_COLUMNS];
        memcpy(offsets, w, PANEL * sizeof *w);
        memcpy(offsets + PANEL, w + p->taps * tap, PANEL * sizeof *w);
        zero_sums();
        add_tap(TYPE_INT8, p, row, k, w + PANEL);
        store_sums(dots);
        for (int r = 0; r < rows; r++) {
            const float scale = p->x.scales[row + p->tap_rows[k] + r];
            for (int c = 0; c < TILE_COLUMNS; c++)
                sums[r][c].f32 =
                    fmaf((float)(int32_t)(dots[r][c].bits + offsets[c]), scale, sums[r][c].f32);
        }
    }
    float scales[TILE_COLUMNS];
    memcpy(scales, p->weight_scales + column, sizeof scales);
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < TILE_COLUMNS; c++)
            sums[r][c].f32 *= scales[c];
}

/* matmul_store() for a whole row of a tile, in loops that the compiler turns into vectors. */
static void store_full_row(const matmul_args *p, int row, int column, const word *sums)
{
    float values[TILE_COLUMNS];
    for (int c = 0; c < TILE_COLUMNS; c++)
        values[c] = sums[c].f32 + p->bias[column + c];
    for (int i = 0; i < 2; i++) {
        if (!p->add[i].data) continue;
        const float *add = p->add[i].data + row * p->add[i].stride + column;
        for (int c = 0; c < TILE_COLUMNS; c++)
            values[c] += add[c];
    }
    const float scale = p->scale;
    float *out = p->out + row * p->out_stride + column;
    for (int c = 0; c < TILE_COLUMNS; c++)
        out[c] = values[c] * scale;
}

static inline void matmul(number_type type, const matmul_args *p)
{
    alignas(CACHE_LINE) tile_sums sums = { { { 0 } } }, dots = { { { 0 } } };
    tile_configure(&FULL_TILES);
    for (int column = 0; column < p->columns; column += TILE_COLUMNS) {
        for (int row = 0; row < p->rows; row += ROWS) {
            if (type == TYPE_INT8)
                sum_int8(p, row, column, sums, dots);
            else
                sum_bf16(p, row, column, sums);
            for (int r = 0; r < MIN(ROWS, p->rows - row); r++) {
                if (column + TILE_COLUMNS <= p->columns)
                    store_full_row(p, row + r, column, sums[r]);
                else
                    for (int c = column; c < p->columns; c++)
                        matmul_store(p, row + r, c, sums[r][c - column].f32);
            }
        }
    }
    tile_release(); /* Live tiles make every context switch dearer. */
}

static void matmul_bf16(const matmul_args *p)
{
    matmul(TYPE_BF16, p);
}

/* A tile takes as long for one row as for 16, so a few rows go to the level's vector kernel. */
static matmul_fn *_Atomic vector_int8;

static void matmul_int8(const matmul_args *p)
{
    enum { FEW_ROWS = 4 };
    if (p->rows <= FEW_ROWS)
        atomic_load (&vector_int8)(p);
    else
        matmul(TYPE_INT8, p);
}

void KERNELS_INIT(kernels *k);
void KERNELS_INIT(kernels *k)
{
    vector_int8 = k->matmul[TYPE_INT8];
    k->matmul[TYPE_BF16] = matmul_bf16;
    k->matmul[TYPE_INT8] = matmul_int8;
}
