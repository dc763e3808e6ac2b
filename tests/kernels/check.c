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

static int check_level(const char *level, const kernels *tested, bool timed)
{
    kernels definition;
    kernels_init_generic(&definition);
    checker c = { level, tested, &definition, .random = 1 };
    for (number_type type = 0; (int)type < KERNEL_TYPES; type++) {
        if (type != TYPE_Q8) check_convert(&c, type);
        check_matmul(&c, type, false);
        if (timed) time_matmul(&c, type);
    }
    check_matmul(&c, TYPE_F32, true);
    check_matmul_fp16(&c);
    check_rotate(&c);
    check_rows(&c);
    if (timed) time_rows(&c);
    printf("%s: %s\n", level, c.failures ? "FAILED" : "ok");
    return c.failures;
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
    const cpu_level *level, *last = cpu_level_at(0);
    for (int i = 0; (level = cpu_level_at(i)); i++, last = level) {
        cpu_level_kernels(level, &k);
        failures += check_level(level->variant, &k, timed);
    }
    kernels_init_amx_emulated(&k);
    failures += check_level("amx, emulated", &k, false);

    if (highest && strcmp(last->name, highest) != 0) {
        printf("FAILED: the highest level is %s, not %s\n", last->name, highest);
        failures++;
    }
    return failures != 0;
}
