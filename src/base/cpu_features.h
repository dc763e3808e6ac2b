/* The instruction sets that this CPU has and its system supports. */
#ifndef UTTER_BASE_CPU_FEATURES_H
#define UTTER_BASE_CPU_FEATURES_H

#include <stdbool.h>

typedef enum {
    CPU_AVX2 = 1 << 0, /* with FMA and F16C */
    CPU_AVX_VNNI = 1 << 1,
    CPU_AVX512 = 1 << 2, /* F, BW, DQ and VL */
    CPU_AVX512_VNNI = 1 << 3,
    CPU_AVX512_BF16 = 1 << 4,
    CPU_AMX = 1 << 5, /* the tiles, with their bf16 and int8 products */
    CPU_ARM_DOTPROD = 1 << 6,
    CPU_ARM_I8MM = 1 << 7,
    CPU_ARM_BF16 = 1 << 8,
} cpu_feature;

/* Whether all of a set of features can be used. A set with CPU_AMX also asks the system to save the
 * tile registers for this process. */
bool cpu_has(unsigned features);

/* Whether bf16 dot products in vector registers outrun f32. Intel's and Apple's do not. */
bool cpu_has_fast_bf16(void);

#endif
