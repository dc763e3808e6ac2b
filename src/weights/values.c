/* The loops have no branches or early exits, so that compilers vectorise them. */
#include "weights/values.h"

#include <math.h>
#include <string.h>

#include "base/fp16.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read in the CPU's byte order");

enum { F32_EXPONENT = 0x7F800000 };

static uint32_t load_f32(const uint8_t *stored, size_t i)
{
    uint32_t bits;
    memcpy(&bits, stored + i * sizeof bits, sizeof bits);
    return bits;
}

static uint16_t load_16_bits(const uint8_t *stored, size_t i)
{
    uint16_t bits;
    memcpy(&bits, stored + i * sizeof bits, sizeof bits);
    return bits;
}

static uint32_t load_bf16(const uint8_t *stored, size_t i)
{
    return (uint32_t)load_16_bits(stored, i) << 16;
}

static uint32_t load_f16(const uint8_t *stored, size_t i)
{
    return (float_bits){ f32_from_fp16(load_16_bits(stored, i)) }.bits;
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

static float fp16_at(const uint8_t *stored)
{
    return f32_from_fp16(load_16_bits(stored, 0));
}

/* GGUF packs small numbers in planes: `run` bytes hold `run` numbers in their lowest `bits` bits,
 * the next `run` numbers in the bits above, and so on. This adds them to `codes` at bit `place`. */
static inline void unpack(const uint8_t *restrict packed, int bits, int run, int count, int place,
                          uint8_t *restrict codes)
{
    const int planes = 8 / bits, mask = (1 << bits) - 1;
    for (int row = 0; row < count / run; row++) {
        const uint8_t *bytes = packed + row / planes * run;
        const int shift = row % planes * bits;
        for (int i = 0; i < run; i++)
            codes[row * run + i] |= (bytes[i] >> shift & mask) << place;
    }
}

/* A step or base that is not finite spoils every value, so only the first value is checked. */
static inline bool scale(const uint8_t *restrict codes, int count, int zero, float step, float base,
                         float *restrict values)
{
    for (int i = 0; i < count; i++)
        values[i] = (float)(codes[i] - zero) * step + base;
    return isfinite(values[0]);
}

/* Each decoder's comment lists the fields of its block, with their sizes in bytes. */

/* step 2, codes 32 */
static bool decode_q8_0(const uint8_t *restrict block, float *restrict values)
{
    const float step = fp16_at(block);
    for (int i = 0; i < 32; i++)
        values[i] = (float)(int8_t)block[2 + i] * step;
    return isfinite(step);
}

/* step 2, codes 16 */
static bool decode_q4_0(const uint8_t *restrict block, float *restrict values)
{
    const float step = fp16_at(block);
    for (int i = 0; i < 16; i++) {
        values[i] = (float)((block[2 + i] & 15) - 8) * step;
        values[i + 16] = (float)((block[2 + i] >> 4) - 8) * step;
    }
    return isfinite(step);
}

/* step 2, base 2, codes 16 */
static bool decode_q4_1(const uint8_t *block, float *values)
{
    uint8_t codes[32] = { 0 };
    unpack(block + 4, 4, 16, 32, 0, codes);
    return scale(codes, 32, 0, fp16_at(block), fp16_at(block + 2), values);
}

/* step 2, high bits 4, low bits 16 */
static bool decode_q5_0(const uint8_t *block, float *values)
{
    uint8_t codes[32] = { 0 };
    unpack(block + 2, 1, 1, 32, 4, codes);
    unpack(block + 6, 4, 16, 32, 0, codes);
    return scale(codes, 32, 16, fp16_at(block), 0, values);
}

/* step 2, base 2, high bits 4, low bits 16 */
static bool decode_q5_1(const uint8_t *block, float *values)
{
    uint8_t codes[32] = { 0 };
    unpack(block + 4, 1, 1, 32, 4, codes);
    unpack(block + 8, 4, 16, 32, 0, codes);
    return scale(codes, 32, 0, fp16_at(block), fp16_at(block + 2), values);
}

/* The K types split 256 values into groups, whose steps and drops below zero are small multiples of
 * the block's. */

/* multiples 16, codes 64, step 2, drop 2 */
static bool decode_q2_k(const uint8_t *block, float *values)
{
    uint8_t codes[256] = { 0 };
    unpack(block + 16, 2, 32, 256, 0, codes);
    const float step = fp16_at(block + 80), drop = fp16_at(block + 82);
    bool finite = true;
    for (int g = 0; g < 16; g++)
        finite &= scale(codes + 16 * g, 16, 0, step * (block[g] & 15), -drop * (block[g] >> 4),
                        values + 16 * g);
    return finite;
}

/* high bits 32, low bits 64, the multiples' low bits 8 and high bits 4, step 2 */
static bool decode_q3_k(const uint8_t *block, float *values)
{
    uint8_t codes[256] = { 0 }, multiples[16] = { 0 };
    unpack(block, 1, 32, 256, 2, codes);
    unpack(block + 32, 2, 32, 256, 0, codes);
    unpack(block + 96, 4, 8, 16, 0, multiples);
    unpack(block + 104, 2, 4, 16, 4, multiples);
    const float step = fp16_at(block + 108);
    bool finite = true;
    for (int g = 0; g < 16; g++)
        finite &= scale(codes + 16 * g, 16, 4, step * (multiples[g] - 32), 0, values + 16 * g);
    return finite;
}

/* step 2, drop 2, multiples 12. The multiples have six bits: those of the first four groups are the
 * low bits of eight bytes, whose top bits complete the last four groups' nibbles. */
static bool scale_eight_groups(const uint8_t *block, const uint8_t *codes, float *values)
{
    const float step = fp16_at(block), drop = fp16_at(block + 2);
    bool finite = true;
    for (int g = 0; g < 8; g++) {
        const uint8_t *m = block + 4 + g % 4;
        const int steps = g < 4 ? m[0] & 63 : (m[8] & 15) | m[0] >> 6 << 4;
        const int drops = g < 4 ? m[4] & 63 : m[8] >> 4 | m[4] >> 6 << 4;
        finite &= scale(codes + 32 * g, 32, 0, step * steps, -drop * drops, values + 32 * g);
    }
    return finite;
}

/* scales 16, codes 128 */
static bool decode_q4_k(const uint8_t *block, float *values)
{
    uint8_t codes[256] = { 0 };
    unpack(block + 16, 4, 32, 256, 0, codes);
    return scale_eight_groups(block, codes, values);
}

/* scales 16, high bits 32, low bits 128 */
static bool decode_q5_k(const uint8_t *block, float *values)
{
    uint8_t codes[256] = { 0 };
    unpack(block + 16, 1, 32, 256, 4, codes);
    unpack(block + 48, 4, 32, 256, 0, codes);
    return scale_eight_groups(block, codes, values);
}

/* low bits 128, high bits 64, signed multiples 16, step 2 */
static bool decode_q6_k(const uint8_t *block, float *values)
{
    uint8_t codes[256] = { 0 };
    unpack(block, 4, 64, 256, 0, codes);
    unpack(block + 128, 2, 32, 256, 4, codes);
    const float step = fp16_at(block + 208);
    bool finite = true;
    for (int g = 0; g < 16; g++)
        finite &= scale(codes + 16 * g, 16, 32, step * (int8_t)block[192 + g], 0, values + 16 * g);
    return finite;
}

static const struct {
    size_t values, bytes;
    bool (*decode)(const uint8_t *block, float *values);
} blocks[] = {
    [WEIGHT_OTHER] = { 1, 0, NULL },
    [WEIGHT_F32] = { 1, 4, NULL },
    [WEIGHT_F16] = { 1, 2, NULL },
    [WEIGHT_BF16] = { 1, 2, NULL },
    [WEIGHT_Q8_0] = { 32, 34, decode_q8_0 },
    [WEIGHT_Q4_0] = { 32, 18, decode_q4_0 },
    [WEIGHT_Q4_1] = { 32, 20, decode_q4_1 },
    [WEIGHT_Q5_0] = { 32, 22, decode_q5_0 },
    [WEIGHT_Q5_1] = { 32, 24, decode_q5_1 },
    [WEIGHT_Q2_K] = { 256, 84, decode_q2_k },
    [WEIGHT_Q3_K] = { 256, 110, decode_q3_k },
    [WEIGHT_Q4_K] = { 256, 144, decode_q4_k },
    [WEIGHT_Q5_K] = { 256, 176, decode_q5_k },
    [WEIGHT_Q6_K] = { 256, 210, decode_q6_k },
};

size_t values_per_block(weight_type type)
{
    return blocks[type].values;
}

size_t values_bytes(weight_type type, size_t count)
{
    return count / blocks[type].values * blocks[type].bytes;
}

static bool decode(weight_type type, const uint8_t *stored, size_t count, float *values)
{
    bool finite = true;
    for (size_t done = 0; done < count; done += blocks[type].values, stored += blocks[type].bytes)
        finite &= blocks[type].decode(stored, values + done);
    return finite;
}

bool values_to_f32(weight_type type, const uint8_t *stored, size_t count, float *values)
{
    switch (type) {
    case WEIGHT_F32: return convert(load_f32, stored, count, values);
    case WEIGHT_F16: return convert(load_f16, stored, count, values);
    case WEIGHT_BF16: return convert(load_bf16, stored, count, values);
    default: return decode(type, stored, count, values);
    }
}
