#include "base/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The compiler's tests also check that the system saves the registers. */
#define HAS(feature) __builtin_cpu_supports(feature)

typedef struct {
    unsigned eax, ebx, ecx, edx;
} registers;

/* For the features that older compilers cannot name. A subleaf that the CPU lacks is all zeros. */
static registers extended_features(unsigned subleaf)
{
    registers r = { 0 };
    __get_cpuid_count(7, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
    return r;
}

static bool request_amx_tiles(void)
{
#ifdef __linux__
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    return false;
#endif
}

static bool has_feature(cpu_feature feature)
{
    enum { AVX_VNNI = 1 << 4, AMX_BF16_TILE_INT8 = 1 << 22 | 1 << 24 | 1 << 25 };
    switch (feature) {
    case CPU_AVX2: return HAS("avx2") && HAS("fma"); /* Every such CPU has F16C too. */
    case CPU_AVX_VNNI: return HAS("avx2") && extended_features(1).eax & AVX_VNNI;
    case CPU_AVX512: return HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
    case CPU_AVX512_VNNI: return HAS("avx512vnni");
    case CPU_AVX512_BF16: return HAS("avx512bf16");
    case CPU_AMX:
        return (extended_features(0).edx & AMX_BF16_TILE_INT8) == AMX_BF16_TILE_INT8 &&
               request_amx_tiles();
    default: return false;
    }
}

bool cpu_has_fast_bf16(void)
{
    return !__builtin_cpu_is("intel");
}

#elif defined(__aarch64__) && defined(__APPLE__)
#include <stddef.h>
#include <sys/sysctl.h>

static bool system_reports(const char *name)
{
    int value = 0;
    return sysctlbyname(name, &value, &(size_t){ sizeof value }, NULL, 0) == 0 && value;
}

static bool has_feature(cpu_feature feature)
{
    switch (feature) {
    case CPU_ARM_DOTPROD: return true; /* as from the M1, although macOS 11 has no name for it */
    case CPU_ARM_I8MM: return system_reports("hw.optional.arm.FEAT_I8MM");
    case CPU_ARM_BF16: return system_reports("hw.optional.arm.FEAT_BF16");
    default: return false;
    }
}

bool cpu_has_fast_bf16(void)
{
    return false;
}

#elif defined(__aarch64__) && defined(__linux__)
#include <stdint.h>
#include <sys/auxv.h>

/* Linux reports the features that all the cores share. */
static bool has_feature(cpu_feature feature)
{
    switch (feature) {
    case CPU_ARM_DOTPROD: return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
    case CPU_ARM_I8MM: return getauxval(AT_HWCAP2) & HWCAP2_I8MM;
    case CPU_ARM_BF16: return getauxval(AT_HWCAP2) & HWCAP2_BF16;
    default: return false;
    }
}

/* Linux also runs on Apple's cores, natively and in Docker. With HWCAP_CPUID it answers a read of
 * the register that names the core's maker. */
bool cpu_has_fast_bf16(void)
{
    enum { APPLE = 0x61 };
    if (!(getauxval(AT_HWCAP) & HWCAP_CPUID)) return false;
    uint64_t id;
    __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    return (id >> 24 & 0xFF) != APPLE;
}

#else
static bool has_feature(cpu_feature feature)
{
    (void)feature;
    return false;
}

bool cpu_has_fast_bf16(void)
{
    return false;
}
#endif

bool cpu_has(unsigned features)
{
    for (unsigned feature = 1; feature <= features; feature <<= 1)
        if (features & feature && !has_feature(feature)) return false;
    return true;
}
