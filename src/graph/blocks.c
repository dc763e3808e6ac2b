#include "graph/blocks.h"

/* The largest magnitude. Comparing as integers vectorises, where a floating maximum may not. */
static float max_abs(const float *values)
{
    int32_t largest = 0;
    for (int i = 0; i < BLOCK_VALUES; i++)
        largest = MAX(largest, (int32_t)((float_bits){ values[i] }.bits & 0x7FFFFFFF));
    return (float_bits){ .bits = (uint32_t)largest }.value;
}

/* Codes are chosen for the scale as it is stored, after its rounding to fp16. */
static float inverse_of(uint16_t scale)
{
    return scale & FP16_MAGNITUDE ? 1 / f32_from_fp16(scale) : 0;
}

static int nearest_code(float x, int lowest, int highest)
{
    const float rounder = 0x1.8p23f; /* The sum's last bits are x rounded. */
    const int code = (int)((float_bits){ x + rounder }.bits - (float_bits){ rounder }.bits);
    return MAX(lowest, MIN(highest, code));
}

bool q8_from_f32(q8_block *restrict to, const float *restrict values, size_t blocks)
{
    bool finite = true;
    for (q8_block *b = to; b < to + blocks; b++, values += BLOCK_VALUES) {
        b->scale = fp16_from_f32(max_abs(values) / 127);
        finite &= fp16_is_finite(b->scale);
        const float inverse = inverse_of(b->scale);
        for (int i = 0; i < BLOCK_VALUES; i++)
            b->codes[i] = (int8_t)nearest_code(values[i] * inverse, -127, 127);
    }
    return finite;
}

/* The value of largest magnitude gets the code -8, which has no positive twin. */
bool q4_from_f32(q4_block *restrict to, const float *restrict values, size_t blocks)
{
    bool finite = true;
    for (q4_block *b = to; b < to + blocks; b++, values += BLOCK_VALUES) {
        const float size = max_abs(values);
        int positive = 0;
        for (int i = 0; i < BLOCK_VALUES; i++)
            positive |= values[i] == size;
        b->scale = fp16_from_f32(size / (positive ? -8.0f : 8.0f));
        finite &= fp16_is_finite(b->scale);
        const float inverse = inverse_of(b->scale);
        for (int i = 0; i < BLOCK_VALUES / 2; i++) {
            const int low = nearest_code(values[i] * inverse, -8, 7) + 8;
            const int high = nearest_code(values[i + BLOCK_VALUES / 2] * inverse, -8, 7) + 8;
            b->codes[i] = (uint8_t)(low | high << 4);
        }
    }
    return finite;
}
