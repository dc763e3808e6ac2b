/* A file mapped for reading. Messages leave out the path. */
#ifndef UTTER_WEIGHTS_MAPPING_H
#define UTTER_WEIGHTS_MAPPING_H

#include "base/error.h"
#include "weights/cursor.h"

/* One fault may map this much around the byte that was touched. A multiple of any page size. */
enum { FAULT_SPAN = 2 << 20 };

typedef struct {
    uint8_t *bytes;
    size_t size; /* never 0 */
} mapping;

utter_status mapping_open(mapping *file, const char *path);
void mapping_close(const mapping *file);

static inline cursor mapping_cursor(const mapping *file)
{
    return (cursor){ .at = file->bytes, .left = file->size };
}

/* Drops the file's pages in every span that a range of addresses touches. Pages come back from the
 * file if they are touched again, so dropping too many is harmless. */
void mapping_release(const mapping *file, uintptr_t from, size_t size);

#endif
