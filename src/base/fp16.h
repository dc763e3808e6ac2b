/* IEEE half precision, without branches so that loops over it vectorise. */
#ifndef UTTER_BASE_FP16_H
#define UTTER_BASE_FP16_H

#include "base/common.h"

typedef union {
    float value;
    uint32_t bits;
} float_bits;

enum { FP16_EXPONENT = 0x7C00, FP16_MAGNITUDE = 0x7FFF };

#define FP16_MAX 65504.0f

static inline bool fp16_is_finite(uint16_t fp16)
{
    return (fp16 & FP16_EXPONENT) != FP16_EXPONENT;
}

/* Subnormals go through an integer, which keeps their values even where the CPU flushes them to
 * zero. */
static inline float f32_from_fp16(uint16_t fp16)
{
    const uint32_t magnitude = fp16 & FP16_MAGNITUDE;
    const uint32_t subnormal = (float_bits){ (float)(int32_t)magnitude * 0x1p-24f }.bits;
    const uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
    const uint32_t is_subnormal = -(uint32_t)((fp16 & FP16_EXPONENT) == 0);
    const uint32_t is_special = -(uint32_t)!fp16_is_finite(fp16);
    return (float_bits){ .bits = (fp16 ^ magnitude) << 16 | (subnormal & is_subnormal) |
                                 (normal & ~is_subnormal) | (0x7F800000 & is_special) }
        .value;
}

/* Rounds to nearest, ties to even. Values out of range, and NaN, become infinite. */
static inline uint16_t fp16_from_f32(float x)
{
    const uint32_t bits = (float_bits){ x }.bits, size = bits & 0x7FFFFFFF;
    /* The last bit of 0.5 is worth the smallest fp16 number, so adding it does the rounding. */
    const float lifted = (float_bits){ .bits = size }.value + 0.5f;
    const uint32_t subnormal = (float_bits){ lifted }.bits - (float_bits){ 0.5f }.bits;
    const uint32_t normal = (size - ((127 - 15) << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    const uint32_t magnitude = size < (127 - 14) << 23 ? subnormal : MIN(normal, FP16_EXPONENT);
    return (uint16_t)((bits >> 16 & 0x8000) | magnitude);
}

#endif
