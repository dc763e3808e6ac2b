/* Runs a graph for one request, streamed or whole.
 *
 * Rows are made on demand, a tile at a time, and each tensor keeps only the rows that some op has
 * yet to read. So memory does not grow with the length of a piece, and the result is the same, bit
 * for bit, however it is read. A graph with several outputs, or with an op that needs the whole
 * piece, runs in one step at the first read. */
#ifndef UTTER_GRAPH_RUNNER_H
#define UTTER_GRAPH_RUNNER_H

#include "base/flow.h"
#include "graph/backend.h"

#define ROWS_UNKNOWN (INT64_MAX / 4096)

/* Where an input's rows come from: an array, or else a function that is asked for them in order. */
typedef struct {
    int64_t rows; /* With ROWS_UNKNOWN, the input ends when `read` lowers *count. */
    const void *data;
    utter_status (*read)(void *user, int64_t first, int *count, float *rows);
    void *user;
    bool resident; /* `data` is in the back end's memory, and is read in place. */
} source;

/* A block of the back end's memory. Starts zeroed. Rows in a store pass from graph to graph, and
 * from run to run, without a copy. */
typedef struct {
    char *data;
    size_t capacity;
} row_store;

/* Makes room for `bytes`, losing the contents, and copies `rows` in unless they are NULL. */
utter_status store_set(backend *b, row_store *s, const void *rows, size_t bytes);
void store_free(backend *b, row_store *s);

typedef struct runner runner;

/* The graph and back end must outlive the runner. `cancel` may be NULL. */
utter_status runner_new(const graph *g, backend *b, const atomic_bool *cancel, runner **out);
void runner_set_cancel(runner *r, const atomic_bool *cancel);
void runner_free(runner *r); /* Accepts NULL. */

/* Between pieces, frees each block of memory that has `kept` bytes or more. A runner otherwise
 * keeps all that its longest piece needed. */
void runner_trim(runner *r, size_t kept);

/* Makes no tile longer than this, whatever the back end would choose. */
void runner_limit_tiles(runner *r, int rows);

/* Starts a piece, with one source for each input. An eager piece begins with short tiles, which
 * brings the first rows sooner at some cost in speed. */
utter_status runner_start(runner *r, const source *inputs, bool eager);

/* Divides the rows of the piece just started among sequences. The list must last until the piece
 * has been read. */
void runner_set_sequences(runner *r, sequence_list sequences);

/* Copies the next rows of an output. *count is less than `wanted` only at the end. After a failure
 * the piece is lost, but another may be started. */
utter_status runner_read(runner *r, int output, float *rows, size_t wanted, size_t *count);

/* In place of reading, makes all of the first output in the back end's memory. A graph whose ops go
 * row by row may write over an input that its last op does not read. */
utter_status runner_write(runner *r, void *resident);

/* Runs a graph of one output once, and gives its first rows. */
utter_status run_once(const graph *g, backend *b, const atomic_bool *cancel, const source *inputs,
                      float *rows, size_t count);

/* ---- A graph as a link in a chain of flows --------------------------------------------------- */

typedef struct {
    backend *backend;
    const atomic_bool *cancel; /* may be NULL */
    bool eager;                /* as in runner_start() */
} flow_setting;

/* The chain feeds the graph's first input, and `row` feeds its second, of one row, if it has one.
 * Both the graph and the row must outlive the chain. */
utter_status flow_through(flow **chain, const graph *g, const void *row, const flow_setting *how);

/* flow_through() for a graph of one input, in tiles of at most `rows` rows. */
utter_status flow_through_tiles(flow **chain, const graph *g, int rows, const flow_setting *how);

#endif
