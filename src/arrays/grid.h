/* Numbers of one type in rows and columns, which fill a file from an offset to its end. */
#ifndef UTTER_ARRAYS_GRID_H
#define UTTER_ARRAYS_GRID_H

#include "arrays/arrays.h"

enum { WIDEST_ROW = 1 << 16 };

typedef enum {
    GRID_SIGNED,
    GRID_UNSIGNED,
    GRID_FLOAT,
    GRID_SCALED, /* Each row is an f16 scale, then signed values; of 4 bits, the low half first. */
} grid_type;

typedef struct {
    uint64_t offset, rows;
    int width; /* 1 to WIDEST_ROW */
    grid_type type;
    int bits; /* of a value */
    bool big_endian;
    bool by_column; /* All of a column comes before the next. Not for GRID_SCALED. */
} grid;

static inline bool grid_holds_codes(const grid *g)
{
    return g->type == GRID_SIGNED || g->type == GRID_UNSIGNED;
}

/* Starts a chain of int32 for integers, or else of finite floats. The file must be the grid's size,
 * and must outlive the chain. */
utter_status flow_from_grid(flow **chain, const input_file *file, const grid *g);

#endif
