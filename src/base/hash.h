/* FNV-1a, to notice changes. It is no defence against someone who wants a collision. */
#ifndef UTTER_BASE_HASH_H
#define UTTER_BASE_HASH_H

#include <stdint.h>
#include <string.h>

#define HASH_START UINT64_C(0xCBF29CE484222325)

static inline void mix(uint64_t *hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3;
}

static inline void mix_number(uint64_t *hash, double number)
{
    uint8_t bytes[sizeof number];
    memcpy(bytes, &number, sizeof number);
    mix(hash, bytes, sizeof bytes);
}

static inline void mix_text(uint64_t *hash, const char *text)
{
    mix(hash, text, strlen(text) + 1);
}

#endif
