#include "backends/cpu/levels.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpu_features.h"

#if defined(__x86_64__)
#define LEVEL_NAMES "generic, avx2, avxvnni, avx512 or amx"

enum {
    AVX512 = CPU_AVX2 | CPU_AVX512,
    AVX512_VNNI = AVX512 | CPU_AVX512_VNNI,
    AVX512_BF16 = AVX512_VNNI | CPU_AVX512_BF16,
};

/* The tile unit has products only. */
static void init_amx(kernels *k)
{
    kernels_init_avx512_bf16(k);
    kernels_init_amx(k);
}
#elif defined(__aarch64__)
#define LEVEL_NAMES "generic, neon, dotprod or i8mm"

enum { I8MM = CPU_ARM_DOTPROD | CPU_ARM_I8MM | CPU_ARM_BF16 }; /* Armv8.6 requires all three. */
#else
#define LEVEL_NAMES "generic"
#endif

/* From the slowest to the fastest. A level need not have the features of those before it: Ice Lake
 * has AVX-512 without AVX-VNNI. q16 pays for its scales at every tap, which only narrow layers
 * notice. */
static const cpu_level LEVELS[] = {
    { "generic", "generic", 0, kernels_init_generic, 0, false, false },
#if defined(__x86_64__)
    { "avx2", "avx2", CPU_AVX2, kernels_init_avx2, 0, true, true },
    { "avxvnni", "avxvnni", CPU_AVX2 | CPU_AVX_VNNI, kernels_init_avxvnni, 0, true, true },
    { "avx512", "avx512", AVX512, kernels_init_avx512, 0, true, true },
    { "avx512", "avx512+vnni", AVX512_VNNI, kernels_init_avx512_vnni, 0, true, true },
    { "avx512", "avx512+bf16", AVX512_BF16, kernels_init_avx512_bf16, 64, true, true },
    { "amx", "amx", AVX512_BF16 | CPU_AMX, init_amx, INT_MAX, true, true },
#elif defined(__aarch64__)
    { "neon", "neon", 0, kernels_init_neon, 0, false, false },
    { "dotprod", "dotprod", CPU_ARM_DOTPROD, kernels_init_dotprod, 0, false, true },
    { "i8mm", "i8mm", I8MM, kernels_init_i8mm, INT_MAX, false, true },
#endif
};

static bool bf16_is_fastest(const cpu_level *level, int inputs)
{
    return inputs <= level->bf16_inputs && (level->features & CPU_AMX || cpu_has_fast_bf16());
}

number_type cpu_fastest_type(const cpu_level *level, type_set allowed, int inputs)
{
    if (allowed & TYPE_BIT(TYPE_Q4)) return TYPE_Q4;
    if (allowed == TYPE_BIT(TYPE_INT8) ||
        (allowed & TYPE_BIT(TYPE_INT8) && level->fast_bytes && inputs >= BLOCK_VALUES))
        return TYPE_INT8;
    if (allowed & TYPE_BIT(TYPE_Q8)) return TYPE_Q8;
    if (allowed & TYPE_BIT(TYPE_BF16) && bf16_is_fastest(level, inputs)) return TYPE_BF16;
    if (allowed & TYPE_BIT(TYPE_Q16) && (level->fast_q16 || !(allowed & TYPE_BIT(TYPE_F32))))
        return TYPE_Q16;
    return allowed & TYPE_BIT(TYPE_F32) ? TYPE_F32 : TYPE_BF16;
}

const cpu_level *cpu_level_at(int index)
{
    for (const cpu_level *level = LEVELS; level < LEVELS + COUNT_OF(LEVELS); level++)
        if (cpu_has(level->features) && index-- == 0) return level;
    return NULL;
}

void cpu_level_kernels(const cpu_level *level, kernels *k)
{
    kernels_init_generic(k);
    level->init(k);
}

/* The last level that UTTER_CPU allows, or NULL if it names none. */
static const cpu_level *highest_allowed(const char *cap)
{
    for (size_t i = COUNT_OF(LEVELS); i-- > 0;)
        if (!cap || !*cap || strcmp(cap, LEVELS[i].name) == 0) return &LEVELS[i];
    return NULL;
}

utter_status cpu_level_choose(const cpu_level **level, kernels *k)
{
    const char *cap = getenv("UTTER_CPU");
    const cpu_level *highest = highest_allowed(cap);
    for (*level = highest ? highest : LEVELS; !cpu_has((*level)->features);)
        --*level;
    cpu_level_kernels(*level, k);
    if (highest) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "UTTER_CPU=%s is no kernel level of this architecture; use " LEVEL_NAMES, cap);
}

const cpu_level *cpu_level_in_use(void)
{
    const cpu_level *level;
    kernels k;
    cpu_level_choose(&level, &k);
    return level;
}

const char *utter_cpu_level(void)
{
    return cpu_level_in_use()->name;
}
