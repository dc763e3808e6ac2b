/* From the blocks of graph/blocks.h to the layout that kernels.h describes. */
#include <string.h>

#include "backends/cpu/pack.h"
#include "graph/blocks.h"

static void pack_pairs(uint8_t *to, const uint8_t *codes)
{
    for (int i = 0; i < BLOCK_WORDS; i++, to += 2 * TILE_COLUMNS)
        memcpy(to, (uint8_t[]){ codes[i], codes[i + BLOCK_WORDS] }, 2);
}

static void pack_words(number_type type, word *to, const uint8_t *codes)
{
    for (int i = 0; i < code_bits(type); i++, to += TILE_COLUMNS) {
        memcpy(to, codes + i * sizeof *to, sizeof *to);
        if (type == TYPE_Q8X8) to->bits ^= 0x80808080;
    }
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
            pack_words(type, tile + STEP_WORDS + column, codes);
        from += type == TYPE_Q4 ? sizeof(q4_block) : sizeof(q8_block);
    }
    return finite;
}
