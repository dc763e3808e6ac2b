/* Hashes that notice changes. They are no defence against someone who wants a collision. */
#ifndef UTTER_BASE_HASH_H
#define UTTER_BASE_HASH_H

#include <stdint.h>
#include <string.h>

#define HASH_START UINT64_C(0xCBF29CE484222325)

/* FNV-1a. */
static inline void hash_bytes(uint64_t *hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3;
}

static inline void hash_number(uint64_t *hash, double number)
{
    uint8_t bytes[sizeof number];
    memcpy(bytes, &number, sizeof number);
    hash_bytes(hash, bytes, sizeof bytes);
}

static inline void hash_text(uint64_t *hash, const char *text)
{
    hash_bytes(hash, text, strlen(text) + 1);
}

/* A hash for long runs, at the speed of memory: Fletcher's two sums, in lanes that compilers
 * vectorise. */
static inline uint64_t checksum(uint64_t seed, const void *bytes, size_t size)
{
    enum { LANES = 4, STEP = LANES * sizeof(uint64_t) };
    uint64_t sums[LANES] = { 0 }, totals[LANES] = { 0 };
    const char *at = bytes;
    for (; size >= STEP; at += STEP, size -= STEP) {
        for (int i = 0; i < LANES; i++) {
            uint64_t value;
            memcpy(&value, at + i * sizeof value, sizeof value);
            sums[i] += value;
            totals[i] += sums[i];
        }
    }
    uint8_t state[2][STEP];
    memcpy(state[0], sums, STEP);
    memcpy(state[1], totals, STEP);
    hash_bytes(&seed, state, sizeof state);
    hash_bytes(&seed, at, size);
    return seed;
}

#endif
