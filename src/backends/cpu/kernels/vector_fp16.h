/* The matrix kernel for cached keys and values in fp16. A page is too short for the CPU to learn
 * its stream, so each line that is read prefetches the same line of the next page. */
#include "backends/cpu/kernels/vector_tile.h"

INLINE void matmul_fp16_tile(int rows, const matmul_args *p, int row, int column)
{
    const size_t panel = panel_words(1, p->blocks);
    const word *x = operand_at(p->x, row).words;
    const uint16_t *w = (const uint16_t *)p->weights;
    const uint16_t *next = row == 0 && p->next_weights ? (const uint16_t *)p->next_weights : w;
    size_t at = column / PANEL * panel;
    tile t;
    FOR_TILE(rows)
        t.sums[r][v] = (vf){ 0 };
    for (int b = 0; b < p->blocks; b++, x += p->x.block_stride) {
        _Pragma("GCC unroll 2") for (int i = 0; i < BLOCK_WORDS; i++, at += PANEL)
        {
            vf weights[TILE_VECTORS];
            UNROLL
            for (int v = 0; v < TILE_VECTORS; v++) {
                const size_t own = at + v * LANES / PANEL * panel + v * LANES % PANEL;
                if (i % 2 == 0 && v * LANES % PANEL == 0) __builtin_prefetch(next + own);
                weights[v] = load_fp16(w + own);
            }
            FOR_TILE(rows)
                t.sums[r][v] = vfma(splat(x[r * BLOCK_WORDS + i].f32), weights[v], t.sums[r][v]);
        }
    }
    store_tile(rows, &t, p, row, column);
}

static void matmul_fp16(const matmul_args *p)
{
    for (int column = 0; column < p->columns; column += TILE_WIDTH) {
        int row = 0;
        for (; row + TILE_ROWS <= p->rows; row += TILE_ROWS)
            matmul_fp16_tile(TILE_ROWS, p, row, column);
        for (; TILE_ROWS > 4 && row + 4 <= p->rows; row += 4)
            matmul_fp16_tile(4, p, row, column);
        for (; row < p->rows; row++)
            matmul_fp16_tile(1, p, row, column);
    }
}
