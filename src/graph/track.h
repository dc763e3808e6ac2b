/* The runner's state, shared by two files: runner.c decides which rows to make, and step.c gives
 * them memory and makes them.
 *
 * A stage is a run of ops at one rate that ends in one tensor, its root. A step advances one stage.
 * Roots and inputs live in queues of their own. The other tensors exist only during a step, in an
 * arena that all stages share, and carry their last few rows over to the next. */
#ifndef UTTER_GRAPH_TRACK_H
#define UTTER_GRAPH_TRACK_H

#include "base/buffer.h"
#include "graph/runner.h"

enum { NO_STAGE = -1 };

/* A tensor's memory in the arena. */
typedef struct {
    size_t bytes;
    int born, dies; /* the first and last moment at which it is in use */
    size_t offset;  /* the result: a multiple of the cache line */
    int above;      /* scratch: the live block with the next higher offset */
} block;

/* The progress of one tensor. Rows from `first` to `done` are in `held`. */
typedef struct {
    const tensor *tensor;
    int stage;   /* its root's index; NO_STAGE for a view or an unused tensor */
    bool queued; /* a root, an output or an input */
    bool is_output;
    int last_reader; /* index of the last op that reads the tensor */
    int tile;        /* of a root: rows in a full step */

    int64_t length, first, done;
    int64_t delivered; /* of an output: rows that the caller has read */
    row_store held;
    char *lent; /* the caller's memory for the whole piece, in place of `held` */
    source source;

    /* Of the current step: */
    int64_t goal; /* `done` after the step */
    int64_t keep; /* the first row that is read after the step */
    char *window; /* row `first` */
} track;

struct runner {
    backend *backend;
    const atomic_bool *cancel;
    tensor_list outputs;
    int count;
    track *tracks;  /* by tensor index */
    lender *lender; /* of some of the layers; usually NULL */
    bool whole, eager;
    sequence_list sequences;

    row_store arena;
    buffer staging; /* rows on their way from a source */
    block *blocks;
    op_job *jobs;
};

static inline track *input_track(const runner *r, const tensor *t, int input)
{
    return t->in[input] ? &r->tracks[t->in[input]->owner->index] : NULL;
}

static inline size_t bytes_in(const track *t, int64_t rows)
{
    return (size_t)rows * t->tensor->channels * sizeof(float);
}

/* Places blocks, which come in order of birth, in one arena so that those alive at the same time
 * never overlap. Returns the size of the arena. */
size_t layout_blocks(block *blocks, int count);

/* Drops the rows of a queue that nothing will read again, and makes room up to row `end`. */
utter_status queue_make_room(runner *r, track *queue, int64_t end);

/* Brings every tensor of a stage to its goal. The rows that they read from other stages must
 * already exist. */
utter_status step_run(runner *r, int stage);

#endif
