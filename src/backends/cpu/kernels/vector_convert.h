/* Converts activations to f32, bf16 and q16, in vectors. */
#include <math.h>

#include "backends/cpu/kernels/vector.h"

/* Lanes i and i + 16 of a block of the row, as one vector of 16-bit pairs. */
INLINE vf pair_up(number_type type, vf low, vf high, float factor)
{
    if (type == TYPE_BF16)
        return (vf)((((vu)low + 0x8000) >> 16) | (((vu)high + 0x8000) & 0xFFFF0000));
    low = vfma(low, splat(factor), splat(ROUNDER));
    high = vfma(high, splat(factor), splat(ROUNDER));
    return (vf)(((vu)low & 0xFFFF) | ((vu)high << 16));
}

INLINE void convert_block(number_type type, word *to, const float *from, int left, float slope,
                          float factor)
{
    UNROLL
    for (int i = 0; i < BLOCK_WORDS; i += LANES) {
        vf v = leaky(load_some(from + i, left - i, 0), slope);
        if (type == TYPE_Q16 || type == TYPE_BF16) {
            const int high = i + BLOCK_WORDS;
            v = pair_up(type, v, leaky(load_some(from + high, left - high, 0), slope), factor);
        }
        store(to + i, v);
    }
}

INLINE void convert(number_type type, operand to, const float *from, size_t stride, int rows,
                    int channels, float slope)
{
    const int step = block_channels(type);
    for (int r = 0; r < rows; r++, from += stride) {
        const float factor = has_scales(type) ? 1 / to.scales[r] : 1;
        word *block = to.words + r * BLOCK_WORDS;
        int c = 0;
        for (; c + step <= channels; c += step, block += to.block_stride)
            convert_block(type, block, from + c, step, slope, factor);
        if (c < channels) convert_block(type, block, from + c, channels - c, slope, factor);
    }
}

static void convert_f32(operand to, const float *from, size_t stride, int rows, int channels,
                        float slope)
{
    convert(TYPE_F32, to, from, stride, rows, channels, slope);
}

static void convert_bf16(operand to, const float *from, size_t stride, int rows, int channels,
                         float slope)
{
    convert(TYPE_BF16, to, from, stride, rows, channels, slope);
}

INLINE float q16_scale(const float *from, int channels, float slope)
{
    vf squares = { 0 };
    for (int c = 0; c < channels; c += LANES) {
        const vf x = leaky(load_some(from + c, channels - c, 0), slope);
        squares = vfma(x, x, squares);
    }
    return sqrtf(vsum(squares) + Q16_FLOOR) * (1 / Q16_NORM);
}

/* Scales first, for as many rows as stay in L1: their long chains of dependence then overlap. */
INLINE void convert_scaled(operand to, const float *from, size_t stride, int rows, int channels,
                           float slope)
{
    enum { GROUP = 16 };
    for (int first = 0; first < rows; first += GROUP) {
        const int count = MIN(GROUP, rows - first);
        for (int r = first; r < first + count; r++)
            to.scales[r] = q16_scale(from + r * stride, channels, slope);
        convert(TYPE_Q16, operand_at(to, first), from + first * stride, stride, count, channels,
                slope);
    }
}

static void convert_q16(operand to, const float *from, size_t stride, int rows, int channels,
                        float slope)
{
    if (slope == 1) /* A constant slope removes the leaky ReLU. */
        convert_scaled(to, from, stride, rows, channels, 1);
    else
        convert_scaled(to, from, stride, rows, channels, slope);
}
