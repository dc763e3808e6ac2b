/* From the blocks of graph/blocks.h to the layout that kernels.h describes. */
#include <string.h>

#include "backends/cpu/pack.h"
#include "graph/blocks.h"

/* Codes 2j and 2j + 1 of each half of the block. */
static uint32_t q8_line(const uint8_t *codes, int j)
{
    uint16_t low, high;
    memcpy(&low, codes + 2 * j, sizeof low);
    memcpy(&high, codes + 2 * j + BLOCK_VALUES / 2, sizeof high);
    return low | (uint32_t)high << 16;
}

bool pack_coded_output(number_type type, word *tile, int column, const void *blocks, int count)
{
    const uint8_t *from = blocks;
    bool finite = true;
    for (int b = 0; b < count; b++, tile += coded_block_words(type)) {
        uint16_t step;
        memcpy(&step, from, sizeof step);
        finite &= half_is_finite(step);
        tile[column / 2].q16[column % 2] = (int16_t)step;

        word *to = tile + STEP_WORDS + column;
        for (int j = 0; type != TYPE_Q4 && j < 8; j++)
            to[j * TILE_COLUMNS].bits = q8_line(from + sizeof step, j);
        for (int j = 0; type == TYPE_Q4 && j < 4; j++)
            memcpy(&to[j * TILE_COLUMNS], from + sizeof step + j * sizeof *to, sizeof *to);
        from += type == TYPE_Q4 ? sizeof(q4_block) : sizeof(q8_block);
    }
    return finite;
}
