/* Places blocks in one arena so that those alive at the same time never overlap. */
#ifndef UTTER_GRAPH_LAYOUT_H
#define UTTER_GRAPH_LAYOUT_H

#include <stddef.h>

typedef struct {
    size_t bytes;
    int born, dies; /* the first and last moment at which it is in use */
    size_t offset;  /* the result: a multiple of the cache line */
    int above;      /* scratch: the live block with the next higher offset */
} block;

/* The blocks come in order of birth. Returns the size of the arena. */
size_t layout_blocks(block *blocks, int count);

#endif
