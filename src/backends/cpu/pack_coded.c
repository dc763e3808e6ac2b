/* From the blocks of graph/blocks.h to the layout that kernels.h describes. */
#include <string.h>

#include "backends/cpu/pack.h"
#include "graph/blocks.h"

static void pack_pairs(uint8_t *to, const uint8_t *codes)
{
    for (int i = 0; i < BLOCK_WORDS; i++, to += 2 * TILE_COLUMNS)
        memcpy(to, (uint8_t[]){ codes[i], codes[i + BLOCK_WORDS] }, 2);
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

        const uint8_t *codes = from + sizeof step;
        if (type == TYPE_Q8)
            pack_pairs((uint8_t *)(tile + STEP_WORDS) + 2 * column, codes);
        else
            for (int j = 0; j < code_bits(type); j++)
                memcpy(tile + STEP_WORDS + j * TILE_COLUMNS + column, codes + j * sizeof(word),
                       sizeof(word));
        from += type == TYPE_Q4 ? sizeof(q4_block) : sizeof(q8_block);
    }
    return finite;
}
