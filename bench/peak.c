/* The machine's limits: multiply-adds on registers alone, in GFLOP/s, and reading memory, in GB/s.
 * Usage: peak THREADS. Prints one line of JSON, with 0 for what this CPU lacks. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { CHAINS = 12, ROUNDS = 2000000, MAX_THREADS = 256, TRIALS = 20 };

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

/* The shortest time in which all the threads run the loop once. Each is given its index. */
static double best_seconds(void *(*loop)(void *), int threads)
{
    double best = 1e9;
    for (int trial = 0; trial < TRIALS; trial++) {
        pthread_t ids[MAX_THREADS];
        int indices[MAX_THREADS];
        const double start = now();
        for (int i = 0; i < threads; i++) {
            indices[i] = i;
            if (pthread_create(&ids[i], NULL, loop, &indices[i])) exit(1);
        }
        for (int i = 0; i < threads; i++)
            pthread_join(ids[i], NULL);
        const double seconds = now() - start;
        best = seconds < best ? seconds : best;
    }
    return best;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

enum { LINE = 64, MEMORY_BYTES = 1 << 30, MOST_STREAMS = 8 };

static const volatile char *memory;
static size_t stream_bytes, streams; /* of each thread */

/* One byte brings its whole line. */
static void *read_memory(void *index)
{
    const volatile char *start = memory + *(int *)index * streams * stream_bytes;
    for (size_t at = 0; at < stream_bytes; at += LINE)
        for (size_t i = 0; i < streams; i++)
            (void)start[i * stream_bytes + at];
    return NULL;
}

/* Some CPUs fetch faster from several places at once, so the best number of those counts. */
static double memory_rate(int threads)
{
    char *bytes =
        mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) exit(1);
#ifdef MADV_HUGEPAGE
    madvise(bytes, MEMORY_BYTES, MADV_HUGEPAGE);
#endif
    memory = memset(bytes, 1, MEMORY_BYTES);
    double best = 0;
    for (streams = 1; streams <= MOST_STREAMS; streams *= 2) {
        /* An odd number of lines keeps the streams in different sets of the cache. */
        stream_bytes = ((MEMORY_BYTES / LINE / threads / streams - 1) | 1) * LINE;
        const double rate =
            1e-9 * (double)(threads * streams * stream_bytes) / best_seconds(read_memory, threads);
        best = rate > best ? rate : best;
    }
    return best;
}

/* ---- Arithmetic ------------------------------------------------------------------------------ */

#if defined(__x86_64__)
#define REPEAT(op) op(0) op(1) op(2) op(3) op(4) op(5) op(6) op(7) op(8) op(9) op(10) op(11)
#define CLOBBERED(n) "xmm" #n,
#define ZERO(n) "vpxor %%xmm" #n ", %%xmm" #n ", %%xmm" #n "\n"

/* A function that runs CHAINS independent instructions ROUNDS times. */
#define LOOP(name, op)                                                                             \
    static void *name(void *unused)                                                                \
    {                                                                                              \
        int rounds = ROUNDS;                                                                       \
        __asm__ volatile(REPEAT(ZERO) ZERO(15) "1:\n" REPEAT(op) "dec %0\njnz 1b\nvzeroupper"      \
                         : "+r"(rounds)::REPEAT(CLOBBERED) "xmm15", "cc");                         \
        return unused;                                                                             \
    }

#define F32_256(n) "vfmadd231ps %%ymm15, %%ymm15, %%ymm" #n "\n"
#define F32_512(n) "vfmadd231ps %%zmm15, %%zmm15, %%zmm" #n "\n"
#define Q16_512(n) "vpdpwssd %%zmm15, %%zmm15, %%zmm" #n "\n"
LOOP(f32_avx2, F32_256)
LOOP(f32_avx512, F32_512)
LOOP(q16_avx512, Q16_512)

static double best_rate(void *(*loop)(void *), int flops_each, int threads)
{
    return 1e-9 * threads * ROUNDS * CHAINS * flops_each / best_seconds(loop, threads);
}
#endif

int main(int argc, char **argv)
{
    const long threads = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: peak THREADS\n");
        return 2;
    }
    double f32 = 0, q16 = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        f32 = best_rate(f32_avx512, 32, (int)threads);
    else if (__builtin_cpu_supports("fma"))
        f32 = best_rate(f32_avx2, 16, (int)threads);
    if (__builtin_cpu_supports("avx512vnni")) q16 = best_rate(q16_avx512, 64, (int)threads);
#endif
    printf("{\"f32\": %.1f, \"16-bit\": %.1f, \"memory\": %.1f}\n", f32, q16,
           memory_rate((int)threads));
    return 0;
}
