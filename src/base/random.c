#include "base/random.h"

#include <math.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* Value `index` of the SplitMix64 sequence that starts at `key` (Steele et al. 2014). */
static uint64_t bits_at(uint64_t key, uint64_t index)
{
    uint64_t z = key + (index + 1) * 0x9E3779B97F4A7C15u;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
    return z ^ (z >> 31);
}

uint64_t random_key(uint64_t seed, uint64_t piece, uint64_t stage)
{
    return bits_at(bits_at(bits_at(seed, 0), piece), stage);
}

/* Box-Muller: 64 bits give the values at an even index and the next. */
void random_normal(uint64_t key, uint64_t first, size_t count, float *values)
{
    const uint64_t end = first + count;
    for (uint64_t even = first & ~(uint64_t)1; even < end; even += 2) {
        const uint64_t bits = bits_at(key, even / 2);
        const float radius = sqrtf(-2 * logf(((float)(uint32_t)bits + 0.5f) * 0x1p-32f));
        const float angle = (float)(bits >> 40) * (float)(2 * M_PI * 0x1p-24);
        const float x = radius * cosf(angle), y = radius * sinf(angle);
        if (even >= first) values[even - first] = x;
        if (even + 1 < end) values[even + 1 - first] = y;
    }
}

uint64_t random_seed(void)
{
    static atomic_uint calls;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const uint64_t nanoseconds = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return 1 + random_key(nanoseconds, (uint64_t)getpid(), calls++) % UINT32_MAX;
}
