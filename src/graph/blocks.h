/* Weights in 8 and 4 bits: blocks of 32 along a row, each with a scale. These are GGUF's Q8_0 and
 * Q4_0, so such a file runs with exactly its own values. */
#ifndef UTTER_GRAPH_BLOCKS_H
#define UTTER_GRAPH_BLOCKS_H

#include "base/fp16.h"

enum { BLOCK_VALUES = 32 };

/* Value i is codes[i] * scale. */
typedef struct {
    uint16_t scale; /* fp16 */
    int8_t codes[BLOCK_VALUES];
} q8_block;

/* Value i is (code - 8) * scale, with codes i and i + 16 in the low and high bits of byte i. */
typedef struct {
    uint16_t scale;
    uint8_t codes[BLOCK_VALUES / 2];
} q4_block;

/* These quantise 32 finite values to each block. They return false if a scale overflows fp16. */
bool q8_from_f32(q8_block *to, const float *values, size_t blocks);
bool q4_from_f32(q4_block *to, const float *values, size_t blocks);

#endif
