/* The bf16 matmul on Intel's tile unit. Sixteen rows of a block of activations, and one block of a
 * panel of weights, are each already a tile: 16 rows of 64 bytes, one after the other.
 *
 * Tiles 0 to 3 hold 32 x 32 sums, 4 and 5 activations, and 6 and 7 weights. */
#include <stdalign.h>

#include "backends/cpu/kernels/amx_instructions.h"
#include "backends/cpu/kernels/kernels.h"

enum { HALF = 16, ROWS = 2 * HALF, LINE = BLOCK_WORDS * sizeof(word) };
_Static_assert((int)ROWS <= (int)ROW_SLACK, "the last tile reads whole rows of slack");

static alignas(CACHE_LINE) const tile_config FULL_TILES = {
    .palette = 1,
    .row_bytes = { LINE, LINE, LINE, LINE, LINE, LINE, LINE, LINE },
    .rows = { HALF, HALF, HALF, HALF, HALF, HALF, HALF, HALF },
};

static void sum_tiles(const matmul_args *p, int row, int column, float sums[ROWS][TILE_COLUMNS])
{
    const size_t panel_stride = panel_words(p->taps, p->blocks);
    const word *w = p->weights + column / PANEL * panel_stride;
    const bool lower_half = row + HALF < p->rows;
    tile_zero(0);
    tile_zero(1);
    tile_zero(2);
    tile_zero(3);
    for (int k = 0; k < p->taps; k++) {
        const word *x = operand_at(p->x, row + p->tap_rows[k]).words;
        for (int b = 0; b < p->blocks; b++, x += p->x.block_stride, w += BLOCK_WORDS * PANEL) {
            tile_load(4, x, LINE);
            tile_load(6, w, LINE);
            tile_dot_bf16(0, 4, 6);
            tile_load(7, w + panel_stride, LINE);
            tile_dot_bf16(1, 4, 7);
            if (!lower_half) continue;
            tile_load(5, x + HALF * BLOCK_WORDS, LINE);
            tile_dot_bf16(2, 5, 6);
            tile_dot_bf16(3, 5, 7);
        }
    }
    tile_store(0, &sums[0][0], sizeof sums[0]);
    tile_store(1, &sums[0][PANEL], sizeof sums[0]);
    tile_store(2, &sums[HALF][0], sizeof sums[0]);
    tile_store(3, &sums[HALF][PANEL], sizeof sums[0]);
}

/* matmul_store() for a whole row of a tile, in loops that the compiler turns into vectors. */
static void store_full_row(const matmul_args *p, int row, int column, const float *sums)
{
    float values[TILE_COLUMNS];
    for (int c = 0; c < TILE_COLUMNS; c++)
        values[c] = sums[c] + p->bias[column + c];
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

static void matmul_bf16(const matmul_args *p)
{
    alignas(CACHE_LINE) float sums[ROWS][TILE_COLUMNS] = { { 0 } };
    tile_configure(&FULL_TILES);
    for (int column = 0; column < p->columns; column += TILE_COLUMNS) {
        for (int row = 0; row < p->rows; row += ROWS) {
            sum_tiles(p, row, column, sums);
            for (int r = 0; r < MIN(ROWS, p->rows - row); r++) {
                if (column + TILE_COLUMNS <= p->columns)
                    store_full_row(p, row + r, column, sums[r]);
                else
                    for (int c = column; c < p->columns; c++)
                        matmul_store(p, row + r, c, sums[r][c - column]);
            }
        }
    }
    tile_release(); /* Live tiles make every context switch dearer. */
}

void KERNELS_INIT(kernels *k);
void KERNELS_INIT(kernels *k)
{
    k->matmul[TYPE_BF16] = matmul_bf16;
}
