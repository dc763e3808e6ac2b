#include "graph/layout.h"

#include "base/common.h"

enum { NONE = -1 };

/* First fit from the lowest address, which keeps returning to the memory that is already in
 * cache. */
size_t layout_blocks(block *blocks, int count)
{
    size_t size = 0;
    int lowest = NONE;
    for (int i = 0; i < count; i++) {
        block *b = &blocks[i];
        b->offset = 0;
        int *link = &lowest;
        while (*link != NONE) {
            block *other = &blocks[*link];
            if (other->dies < b->born) {
                *link = other->above;
                continue;
            }
            if (b->offset + b->bytes <= other->offset) break;
            b->offset = other->offset + ROUND_UP(other->bytes, CACHE_LINE);
            link = &other->above;
        }
        b->above = *link;
        *link = i;
        size = MAX(size, b->offset + b->bytes);
    }
    return size;
}
