/* The machine's limits: a bare tile of multiply-adds, in GFLOP/s, and reading memory, in GB/s.
 * Usage: peak THREADS. Prints one line of JSON, with 0 for what this CPU lacks. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { MAX_THREADS = 256, TRIALS = 20 };

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

/* A new thread may otherwise share a core with another for the whole of a short trial. */
static pthread_attr_t on_own_core(int index)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
#ifdef __linux__
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    index %= CPU_COUNT(&cores);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && index-- != 0) CPU_CLR(core, &cores);
    pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
#endif
    return attributes;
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
            pthread_attr_t attributes = on_own_core(i);
            if (pthread_create(&ids[i], &attributes, loop, &indices[i])) exit(1);
            pthread_attr_destroy(&attributes);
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

typedef struct {
    double f32, q16, q16_in_registers, int8;
} rates;

#if defined(__x86_64__)
#include <immintrin.h>

enum { DEPTH = 128, ROUNDS = 8000 };

/* A function that multiplies a tile of `rows` by two vectors, and nothing else. Its operands stay
 * in L1, or with `loads` 0 in registers. The empty statements hide them from the optimiser. */
#define TILE(name, instructions, lane, bytes, rows, loads, step)                                   \
    __attribute__((target(instructions))) static void *name(void *unused)                          \
    {                                                                                              \
        typedef lane vector __attribute__((vector_size(bytes)));                                   \
        vector weights[DEPTH][2] = { 0 }, sums[rows][2] = { 0 };                                   \
        lane activations[DEPTH][rows] = { 0 };                                                     \
        __asm__ volatile("" ::"r"(weights), "r"(activations) : "memory");                          \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            vector x = weights[0][0], w[2] = { weights[1][0], weights[1][1] };                     \
            for (int i = 0; i < DEPTH; i++) {                                                      \
                if (loads) w[0] = weights[i][0], w[1] = weights[i][1];                             \
                _Pragma("GCC unroll 16") for (int r = 0; r < (rows); r++)                          \
                {                                                                                  \
                    if (loads) x = activations[i][r] - (vector){ 0 };                              \
                    __asm__ volatile("" : "+v"(x));                                                \
                    sums[r][0] = (vector)step(sums[r][0], x, w[0]);                                \
                    sums[r][1] = (vector)step(sums[r][1], x, w[1]);                                \
                    __asm__ volatile("" : "+v"(sums[r][0]), "+v"(sums[r][1]));                     \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        return unused;                                                                             \
    }

#define F32_256(sum, x, w) _mm256_fmadd_ps(x, w, sum)
#define F32_512(sum, x, w) _mm512_fmadd_ps(x, w, sum)
#define Q16_256(sum, x, w) ((sum) + (__v8si)_mm256_madd_epi16((__m256i)(x), (__m256i)(w)))
#define Q16_512(sum, x, w) _mm512_dpwssd_epi32((__m512i)(sum), (__m512i)(x), (__m512i)(w))
#define INT8_512(sum, x, w) _mm512_dpbusd_epi32((__m512i)(sum), (__m512i)(x), (__m512i)(w))

TILE(f32_avx2, "avx2,fma", float, 32, 6, 1, F32_256)
TILE(q16_avx2, "avx2", int, 32, 6, 1, Q16_256)
TILE(q16_avx2_registers, "avx2", int, 32, 6, 0, Q16_256)
TILE(f32_avx512, "avx512f", float, 64, 8, 1, F32_512)
TILE(q16_avx512, "avx512vnni", int, 64, 8, 1, Q16_512)
TILE(q16_avx512_registers, "avx512vnni", int, 64, 8, 0, Q16_512)
TILE(int8_avx512, "avx512vnni", int, 64, 8, 1, INT8_512)

/* `products` is of one row and one vector. */
static double rate_of(void *(*tile)(void *), int rows, int products, int threads)
{
    return 1e-9 * threads * ROUNDS * DEPTH * rows * 2 * products * 2 / best_seconds(tile, threads);
}

static rates arithmetic_rates(int threads)
{
    if (__builtin_cpu_supports("avx512vnni"))
        return (rates){ rate_of(f32_avx512, 8, 16, threads), rate_of(q16_avx512, 8, 32, threads),
                        rate_of(q16_avx512_registers, 8, 32, threads),
                        rate_of(int8_avx512, 8, 64, threads) };
    if (__builtin_cpu_supports("avx512f"))
        return (rates){ .f32 = rate_of(f32_avx512, 8, 16, threads) };
    if (__builtin_cpu_supports("avx2"))
        return (rates){ rate_of(f32_avx2, 6, 8, threads), rate_of(q16_avx2, 6, 16, threads),
                        rate_of(q16_avx2_registers, 6, 16, threads), 0 };
    return (rates){ 0 };
}
#else
#define arithmetic_rates(threads) ((rates){ 0 })
#endif

int main(int argc, char **argv)
{
    const long threads = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: peak THREADS\n");
        return 2;
    }
    const rates r = arithmetic_rates((int)threads);
    printf("{\"f32\": %.1f, \"16-bit\": %.1f, \"16-bit in registers\": %.1f, \"8-bit\": %.1f, "
           "\"memory\": %.1f}\n",
           r.f32, r.q16, r.q16_in_registers, r.int8, memory_rate((int)threads));
    return 0;
}
