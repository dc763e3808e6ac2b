/* IEEE half precision, without branches so that loops over it vectorise. */
#ifndef UTTER_BASE_HALF_H
#define UTTER_BASE_HALF_H

#include "base/common.h"

typedef union {
    float value;
    uint32_t bits;
} float_bits;

enum { HALF_EXPONENT = 0x7C00, HALF_MAGNITUDE = 0x7FFF };

#define HALF_MAX 65504.0f

static inline bool half_is_finite(uint16_t half)
{
    return (half & HALF_EXPONENT) != HALF_EXPONENT;
}

/* Subnormals go through an integer, which keeps them even where the CPU flushes them to zero. */
static inline float float_from_half(uint16_t half)
{
    const uint32_t magnitude = half & HALF_MAGNITUDE;
    const uint32_t subnormal = (float_bits){ (float)(int32_t)magnitude * 0x1p-24f }.bits;
    const uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
    const uint32_t is_subnormal = -(uint32_t)((half & HALF_EXPONENT) == 0);
    const uint32_t is_special = -(uint32_t)!half_is_finite(half);
    return (float_bits){ .bits = (half ^ magnitude) << 16 | (subnormal & is_subnormal) |
                                 (normal & ~is_subnormal) | (0x7F800000 & is_special) }
        .value;
}

/* Rounds to nearest, ties to even. What is too large, and NaN, become infinite. */
static inline uint16_t half_from_float(float x)
{
    const uint32_t bits = (float_bits){ x }.bits, size = bits & 0x7FFFFFFF;
    /* The last bit of 0.5 is worth the smallest half, so adding it does the rounding. */
    const float lifted = (float_bits){ .bits = size }.value + 0.5f;
    const uint32_t subnormal = (float_bits){ lifted }.bits - (float_bits){ 0.5f }.bits;
    const uint32_t normal = (size - ((127 - 15) << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    const uint32_t magnitude = size < (127 - 14) << 23 ? subnormal : MIN(normal, HALF_EXPONENT);
    return (uint16_t)((bits >> 16 & 0x8000) | magnitude);
}

#endif
