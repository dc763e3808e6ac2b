/* Rows that are made as they are asked for. Flows form a chain, in which each reads the one before
 * it: a file, a resampler, a network. So memory does not grow with the number of rows. */
#ifndef UTTER_BASE_FLOW_H
#define UTTER_BASE_FLOW_H

#include "base/buffer.h"

typedef struct flow flow;

/* The first member of each kind of link's own struct. */
struct flow {
    int width;   /* 32-bit values in a row: floats, or int32 for codes */
    flow *input; /* may be NULL */
    /* *count is less than `wanted` only at the end, and is 0 from then on. */
    utter_status (*read)(flow *f, void *rows, size_t wanted, size_t *count);
    void (*close)(flow *f); /* frees what the struct points to; may be NULL */
};

/* Adds a link of `size` zeroed bytes, which starts with `description`, to the end of a chain. The
 * chain may be empty. Returns the link, or NULL when out of memory.
 *
 * Functions that take a `flow **chain` add links like this. Whether or not they succeed, the caller
 * frees the chain. */
void *flow_append(flow **chain, size_t size, flow description);
void flow_free(flow *chain); /* Accepts NULL. */

/* Reads an array, which must outlive the chain. */
utter_status flow_from_array(flow **chain, const void *rows, size_t count, int width);

/* Keeps the first `width` values of each row. The rows must be at least that wide. */
utter_status flow_first_columns(flow **chain, int width);

/* Fills the last group of `multiple` rows, with zeros or from the first rows of `filler`. */
utter_status flow_pad(flow **chain, int multiple, const void *filler);

/* All of a flow's rows, in memory. Starts zeroed. */
typedef struct {
    buffer values;
    int width;
} row_table;

static inline size_t table_length(const row_table *t)
{
    return t->width ? t->values.size / sizeof(float) / (size_t)t->width : 0;
}

static inline float *table_at(const row_table *t, size_t row)
{
    return row ? (float *)t->values.data + row * t->width : (float *)t->values.data;
}

utter_status table_resize(row_table *t, size_t rows, int width); /* New rows are not cleared. */
utter_status table_append(row_table *t, const void *rows, size_t count);

/* Replaces a table, which the chain may be reading, with the chain's rows. It may stop once there
 * are more than `most`. */
utter_status table_read(row_table *t, flow *chain, size_t most);
utter_status flow_from_table(flow **chain, const row_table *t);

#endif
