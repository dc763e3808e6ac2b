/* The AMX instructions in plain C, after Intel's architecture manual, so that other machines
 * test the kernels around them. What would fault on the hardware aborts here. */
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/kernels/kernels.h"

static _Thread_local tile_config active;
static _Thread_local word tiles[8][16][16];

static void tile_configure(const tile_config *config)
{
    _Static_assert(sizeof *config == 64, "the hardware's layout");
    const uint8_t zeros[sizeof config->reserved] = { 0 };
    if (config->palette != 1 || config->start_row ||
        memcmp(config->reserved, zeros, sizeof zeros) != 0)
        abort();
    for (int t = 0; t < 16; t++)
        if (config->rows[t] > (t < 8 ? 16 : 0) || config->row_bytes[t] > (t < 8 ? 64 : 0)) abort();
    active = *config;
    memset(tiles, 0, sizeof tiles);
}

static void tile_release(void)
{
    active = (tile_config){ 0 };
}

static void tile_zero(int t)
{
    if (!active.rows[t]) abort();
    memset(tiles[t], 0, sizeof tiles[t]);
}

static void tile_load(int t, const void *from, size_t stride)
{
    tile_zero(t);
    for (int r = 0; r < active.rows[t]; r++)
        memcpy(tiles[t][r], (const char *)from + r * stride, active.row_bytes[t]);
}

static void tile_store(int t, void *to, size_t stride)
{
    if (!active.rows[t]) abort();
    for (int r = 0; r < active.rows[t]; r++)
        memcpy((char *)to + r * stride, tiles[t][r], active.row_bytes[t]);
}

static void check_shapes(int sums, int x, int w)
{
    if (sums == x || sums == w || x == w || active.rows[sums] != active.rows[x] ||
        active.row_bytes[sums] != active.row_bytes[w] || active.row_bytes[x] != 4 * active.rows[w])
        abort();
}

/* Unsigned bytes of x by signed ones of w. */
static void tile_dot_int8(int sums, int x, int w)
{
    check_shapes(sums, x, w);
    for (int m = 0; m < active.rows[sums]; m++)
        for (int k = 0; k < active.rows[w]; k++)
            for (int n = 0; n < active.row_bytes[sums] / 4; n++)
                for (int i = 0; i < 4; i++)
                    tiles[sums][m][n].bits +=
                        (uint32_t)(tiles[x][m][k].unsigned_bytes[i] * tiles[w][k][n].bytes[i]);
}

static void tile_dot_bf16(int sums, int x, int w)
{
    check_shapes(sums, x, w);
    for (int m = 0; m < active.rows[sums]; m++) {
        for (int k = 0; k < active.rows[w]; k++) {
            for (int n = 0; n < active.row_bytes[sums] / 4; n++) {
                const uint32_t a = tiles[x][m][k].bits, b = tiles[w][k][n].bits;
                tiles[sums][m][n].f32 += f32_from_bf16(a) * f32_from_bf16(b) +
                                         f32_from_bf16(a >> 16) * f32_from_bf16(b >> 16);
            }
        }
    }
}
