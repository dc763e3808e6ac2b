#include "server/ogg.h"

#include <string.h>

/* Places in a page's header (RFC 3533, section 6). The sizes of its segments follow it. */
enum { SERIAL = 14, CHECKSUM = 22, SEGMENTS = 26, HEADER = 27 };

static uint32_t checksum(const uint8_t *data, size_t size)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++) {
        sum ^= (uint32_t)data[i] << 24;
        for (int bit = 0; bit < 8; bit++)
            sum = sum << 1 ^ (sum >> 31 ? 0x04C11DB7 : 0);
    }
    return sum;
}

uint32_t ogg_serial_of(const char *text, uint64_t seed)
{
    return checksum((const uint8_t *)text, strlen(text)) ^ (uint32_t)seed;
}

static void put_u32(uint8_t *to, uint32_t value)
{
    for (int i = 0; i < 4; i++)
        to[i] = (uint8_t)(value >> 8 * i);
}

void ogg_set_serial(bytes *whole_pages, uint32_t serial)
{
    for (size_t at = 0, size; at < whole_pages->size; at += size) {
        uint8_t *page = (uint8_t *)whole_pages->data + at;
        size = HEADER + page[SEGMENTS];
        for (int i = 0; i < page[SEGMENTS]; i++)
            size += page[HEADER + i];
        put_u32(page + SERIAL, serial);
        put_u32(page + CHECKSUM, 0);
        put_u32(page + CHECKSUM, checksum(page, size));
    }
}
