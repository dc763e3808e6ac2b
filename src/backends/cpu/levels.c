#include "backends/cpu/levels.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"

static bool always(void)
{
    return true;
}

#if defined(__x86_64__)
#include <cpuid.h>

/* The compiler's tests also check that the system saves the registers. */
#define HAS(feature) __builtin_cpu_supports(feature)

static bool has_avx2(void)
{
    return HAS("avx2") && HAS("fma"); /* Every such CPU has F16C too. */
}

static bool has_avx512(void)
{
    return HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
}

static bool has_vnni(void)
{
    return HAS("avx512vnni");
}

static bool has_bf16(void)
{
    return HAS("avx512bf16");
}

static bool has_amx(void)
{
    enum { AMX_BF16_AND_TILE = 1 << 22 | 1 << 24 };
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (d & AMX_BF16_AND_TILE) == AMX_BF16_AND_TILE && request_amx_tiles();
}
#endif

/* q16 pays for its scales at every tap, which only narrow layers notice. */
static const cpu_level LEVELS[] = {
    { "generic", "generic", always, kernels_init_generic, 0, false, false },
#if defined(__x86_64__)
    { "avx2", "avx2", has_avx2, kernels_init_avx2, 0, true, false },
    { "avx512", "avx512", has_avx512, kernels_init_avx512, 0, true, false },
    { "avx512", "avx512+vnni", has_vnni, kernels_init_avx512_vnni, 0, true, true },
    { "avx512", "avx512+bf16", has_bf16, kernels_init_avx512_bf16, 64, true, true },
    { "amx", "amx", has_amx, kernels_init_amx, INT_MAX, true, true },
#elif defined(__aarch64__)
    { "neon", "neon", always, kernels_init_neon, 0, false, false },
#endif
};

/* On Intel's cores bf16 is fast on the tile unit only. */
static bool bf16_is_slow(const cpu_level *level)
{
#if defined(__x86_64__)
    return __builtin_cpu_is("intel") && level->init != kernels_init_amx;
#else
    return !level->bf16_inputs;
#endif
}

number_type cpu_fastest_type(const cpu_level *level, type_set allowed, int inputs)
{
    if (allowed & TYPE_BIT(TYPE_Q4)) return TYPE_Q4;
    const type_set bytes = TYPE_BIT(TYPE_Q8X8) | TYPE_BIT(TYPE_INT8);
    if (allowed & bytes && (level->fast_bytes || !(allowed & ~bytes)))
        return allowed & TYPE_BIT(TYPE_Q8X8) ? TYPE_Q8X8 : TYPE_INT8;
    if (allowed & TYPE_BIT(TYPE_Q8)) return TYPE_Q8;
    if (allowed & TYPE_BIT(TYPE_BF16) && inputs <= level->bf16_inputs && !bf16_is_slow(level))
        return TYPE_BF16;
    if (allowed & TYPE_BIT(TYPE_Q16) && (level->fast_q16 || !(allowed & TYPE_BIT(TYPE_F32))))
        return TYPE_Q16;
    return allowed & TYPE_BIT(TYPE_F32) ? TYPE_F32 : TYPE_BF16;
}

const cpu_level *cpu_level_at(int index)
{
    if (index >= (int)COUNT_OF(LEVELS)) return NULL;
    for (int i = 0; i <= index; i++)
        if (!LEVELS[i].supported()) return NULL;
    return &LEVELS[index];
}

utter_status cpu_level_choose(const cpu_level **level, kernels *k)
{
    const char *cap = getenv("UTTER_CPU");
    int allowed = cap && *cap ? 0 : (int)COUNT_OF(LEVELS);
    for (int i = 0; cap && i < (int)COUNT_OF(LEVELS); i++)
        if (strcmp(cap, LEVELS[i].name) == 0) allowed = i + 1;

    for (int i = 0; i == 0 || (i < allowed && LEVELS[i].supported()); i++) {
        *level = &LEVELS[i];
        LEVELS[i].init(k);
    }
    if (allowed) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "UTTER_CPU=%s is no kernel level of this architecture; use generic, or avx2, "
                "avx512 or amx on x86, or neon on Arm",
                cap);
}

const char *utter_cpu_level(void)
{
    const cpu_level *level;
    kernels k;
    cpu_level_choose(&level, &k);
    return level->name;
}
