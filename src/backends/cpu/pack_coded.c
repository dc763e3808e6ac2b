/* From the blocks of graph/blocks.h to the layout that kernels.h describes. */
#include <string.h>

#include "backends/cpu/pack.h"
#include "graph/blocks.h"

static void pack_pairs(uint8_t *to, const uint8_t *codes)
{
    uint8_t pairs[BLOCK_WORDS][2]; /* One vector instruction interleaves the codes. */
    for (int i = 0; i < BLOCK_WORDS; i++) {
        pairs[i][0] = codes[i];
        pairs[i][1] = codes[i + BLOCK_WORDS];
    }
    for (int i = 0; i < BLOCK_WORDS; i++, to += 2 * TILE_COLUMNS)
        memcpy(to, pairs[i], 2);
}

static void pack_words(number_type type, word *to, const uint8_t *codes)
{
    for (int i = 0; i < code_bits(type); i++, to += TILE_COLUMNS) {
        memcpy(to, codes + i * sizeof *to, sizeof *to);
        if (type == TYPE_Q8X8) to->bits ^= 0x80808080;
    }
}

/* Block by block, so that each line of the tile is filled while the cache holds it. */
static inline bool pack_blocks(number_type type, word *tile, int first, int outputs,
                               const uint8_t *blocks, int count)
{
    const size_t size = type == TYPE_Q4 ? sizeof(q4_block) : sizeof(q8_block);
    bool finite = true;
    for (int b = 0; b < count; b++, tile += coded_block_words(type)) {
        const uint8_t *from = blocks + b * size;
        for (int column = first; column < first + outputs; column++, from += count * size) {
            uint16_t scale;
            memcpy(&scale, from, sizeof scale);
            finite &= fp16_is_finite(scale);
            tile[column / 2].q16[column % 2] = (int16_t)scale;
            if (type == TYPE_Q8)
                pack_pairs((uint8_t *)(tile + SCALE_WORDS) + 2 * column, from + sizeof scale);
            else
                pack_words(type, tile + SCALE_WORDS + column, from + sizeof scale);
        }
    }
    return finite;
}

bool pack_coded_outputs(number_type type, word *tile, int first, int outputs, const void *blocks,
                        int count)
{
    switch (type) { /* A constant type unrolls the loops. */
    case TYPE_Q8: return pack_blocks(TYPE_Q8, tile, first, outputs, blocks, count);
    case TYPE_Q4: return pack_blocks(TYPE_Q4, tile, first, outputs, blocks, count);
    default: return pack_blocks(TYPE_Q8X8, tile, first, outputs, blocks, count);
    }
}
