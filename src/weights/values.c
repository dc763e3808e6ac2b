/* The loops have no branches or early exits, so that compilers vectorise them. */
#include "weights/values.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read in the CPU's byte order");

enum { F32_EXPONENT = 0x7F800000, F16_EXPONENT = 0x7C00, F16_MAGNITUDE = 0x7FFF };

static uint32_t load_f32(const uint8_t *stored, size_t i)
{
    uint32_t bits;
    memcpy(&bits, stored + i * sizeof bits, sizeof bits);
    return bits;
}

static uint32_t load_16_bits(const uint8_t *stored, size_t i)
{
    uint16_t bits;
    memcpy(&bits, stored + i * sizeof bits, sizeof bits);
    return bits;
}

static uint32_t load_bf16(const uint8_t *stored, size_t i)
{
    return load_16_bits(stored, i) << 16;
}

/* Subnormals go through an integer, which keeps them even where the CPU flushes them to zero. */
static uint32_t load_f16(const uint8_t *stored, size_t i)
{
    const uint32_t half = load_16_bits(stored, i), magnitude = half & F16_MAGNITUDE;
    const float small = (float)(int32_t)magnitude * 0x1p-24f;
    uint32_t subnormal;
    memcpy(&subnormal, &small, sizeof subnormal);

    const uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
    const uint32_t is_subnormal = -(uint32_t)((half & F16_EXPONENT) == 0);
    const uint32_t is_special = -(uint32_t)(magnitude >= F16_EXPONENT);
    return (half ^ magnitude) << 16 | (subnormal & is_subnormal) | (normal & ~is_subnormal) |
           (F32_EXPONENT & is_special);
}

static inline bool convert(uint32_t (*load)(const uint8_t *, size_t),
                           const uint8_t *restrict stored, size_t count, float *restrict values)
{
    uint32_t special = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t bits = load(stored, i);
        special |= (bits & F32_EXPONENT) == F32_EXPONENT;
        memcpy(&values[i], &bits, sizeof bits);
    }
    return !special;
}

bool values_to_f32(weight_type type, const uint8_t *stored, size_t count, float *values)
{
    switch (type) {
    case WEIGHT_F16: return convert(load_f16, stored, count, values);
    case WEIGHT_BF16: return convert(load_bf16, stored, count, values);
    default: return convert(load_f32, stored, count, values);
    }
}
