#include "kernels/check.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "backends/cpu/levels.h"
#include "base/cpu_features.h"

const char *const TYPE_NAMES[KERNEL_TYPES] = { "f32", "q16",  "bf16",      "q8",
                                               "q4",  "int8", "short int8" };

void check_close(checker *c, double got, double want, double bound, const char *format, ...)
{
    if (fabs(got - want) <= bound || c->failures++ >= 10) return;
    va_list args;
    va_start(args, format);
    printf("FAILED %s ", c->level);
    vprintf(format, args);
    printf(": got %.9g, wanted %.9g within %.3g\n", got, want, bound);
    va_end(args);
}

static uint32_t random_bits(checker *c)
{
    c->random = c->random * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(c->random >> 32);
}

int random_between(checker *c, int low, int high)
{
    return low + (int)(random_bits(c) % (uint32_t)(high - low + 1));
}

/* A fixed set of regions, each followed by a guard page. */
enum { REGIONS = 16, REGION_BYTES = 4 << 20 };
static char *regions[REGIONS];
static int regions_used;

float *guarded_floats(checker *c, size_t count, float size)
{
    if (regions_used == REGIONS || count * sizeof(float) > REGION_BYTES) abort();
    char **region = &regions[regions_used++];
    if (!*region) {
        const size_t page = (size_t)sysconf(_SC_PAGESIZE);
        *region = mmap(NULL, REGION_BYTES + page, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (*region == MAP_FAILED || mprotect(*region + REGION_BYTES, page, PROT_NONE)) abort();
    }
    float *values = (float *)(*region + REGION_BYTES) - count;
    for (size_t i = 0; i < count; i++)
        values[i] = ((float)(random_bits(c) >> 8) * 0x1p-23f - 1) * size;
    return values;
}

void free_arrays(void)
{
    regions_used = 0;
}

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

void report_time(const checker *c, const char *kernel, const char *unit, double work,
                 void (*run)(const void *context), const void *context)
{
    const int repeats = (int)MAX(1, 1e6 / work);
    double best = INFINITY;
    for (const double end = now() + 0.05; now() < end;) {
        const double start = now();
        for (int i = 0; i < repeats; i++)
            run(context);
        best = fmin(best, (now() - start) / repeats);
    }
    printf("  %-12s %-28s %8.2f %s\n", c->level, kernel, work / best * 1e-9, unit);
}

/* With `below`, only the products that differ from that table's are checked. */
static int check_level(const char *level, const kernels *tested, const kernels *below, bool timed)
{
    kernels definition;
    kernels_init_generic(&definition);
    checker c = { level, tested, &definition, .random = 1 };
    for (number_type type = 0; (int)type < KERNEL_TYPES; type++) {
        if (below && tested->matmul[type] == below->matmul[type]) continue;
        if (!below && type != TYPE_Q8) check_convert(&c, type);
        check_matmul(&c, type, false);
        if (timed) time_matmul(&c, type);
    }
    if (!below) {
        check_matmul(&c, TYPE_F32, true);
        check_rotate(&c);
        check_rows(&c);
    }
    if (timed) time_rows(&c);
    printf("%s: %s\n", level, c.failures ? "FAILED" : "ok");
    return c.failures;
}

/* AVX-VNNI changes only the integer products of AVX2, and AMX only two products of a level with
 * VNNI. */
static int check_emulated_levels(void)
{
    int failures = 0;
#if defined(__x86_64__)
    if (!cpu_has(CPU_AVX2))
        return puts("avxvnni and amx: skipped, as emulating them needs AVX2"), 0;
    kernels vnni, below, amx;
    kernels_init_generic(&vnni);
    kernels_init_avxvnni_emulated(&vnni);
    below = amx = vnni;
    below.matmul[TYPE_Q16] = below.matmul[TYPE_Q8] = NULL;
    below.matmul[TYPE_Q4] = below.matmul[TYPE_INT8] = NULL;
    failures += check_level("avxvnni, emulated", &vnni, &below, false);
    kernels_init_amx_emulated(&amx);
    failures += check_level("amx, emulated", &amx, &vnni, false);
#endif
    return failures;
}

int main(int argc, char **argv)
{
    const bool timed = argc == 2 && strcmp(argv[1], "--time") == 0;
    const char *highest = argc == 3 && strcmp(argv[1], "--highest") == 0 ? argv[2] : NULL;
    if (argc > 1 && !timed && !highest) {
        fprintf(stderr, "usage: check_kernels [--time | --highest LEVEL]\n");
        return 2;
    }

    kernels k;
    int failures = 0;
    const cpu_level *level;
    for (int i = 0; (level = cpu_level_at(i)); i++) {
        if (highest && cpu_level_at(i + 1)) continue;
        cpu_level_kernels(level, &k);
        failures += check_level(level->variant, &k, NULL, timed);
        if (!highest || strcmp(level->name, highest) == 0) continue;
        printf("FAILED: the highest level is %s, not %s\n", level->name, highest);
        failures++;
    }
    if (!highest) failures += check_emulated_levels();
    return failures != 0;
}
