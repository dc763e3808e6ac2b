/* What a back end provides: memory, weights in its own form, and the running of jobs.
 * Only the back end may read or write through a pointer to its memory. */
#ifndef UTTER_GRAPH_BACKEND_H
#define UTTER_GRAPH_BACKEND_H

#include <stdatomic.h>

#include "base/pool.h"
#include "graph/graph.h"

/* The rows of a tensor that are in memory. Rows are counted from the start of the piece. */
typedef struct {
    float *data; /* row `first` */
    int64_t first;
    int64_t length; /* of the whole tensor; an op pads beyond it, and before row 0 */
    size_t stride;  /* floats from row to row; 0 if one row stands for all */
} view;

static inline float *view_row(const view *v, int64_t row)
{
    return v->data + (size_t)(row - v->first) * v->stride;
}

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
} transfer;

/* A KV cache, which lasts from run to run. Each attention layer has a slot, with heads x head_dim
 * keys and as many values at each position. */
typedef struct kv_cache kv_cache;

typedef struct {
    int slots, heads, head_dim;
    bool fp16; /* The back end may keep keys and values in 16 bits. */
} cache_shape;

/* Sequences may share a run, and so a pass over the weights. Their rows lie one after the other,
 * and attention, norms over time and length-keeping convolutions keep them apart. */
typedef struct {
    int rows;
    int past;        /* positions before these rows; later positions are overwritten */
    kv_cache *cache; /* with room for past + rows positions; if NULL, nothing is kept */
    const kv_cache *context;
    int context_rows; /* at least 1, where there is a context */
    int unread;       /* first rows, never all, that nobody reads: `final` ops may skip them */

    /* Positions before all of those in `cache`, which several sequences may share. `past` does not
     * count the prefix. Not for layers with a window. */
    const kv_cache *prefix;
    int prefix_rows;

    bool unmasked; /* Even in causal layers, each row sees all of the sequence's rows. */
    bool fp16;     /* As in cache_shape, for keys and values that go to no cache. */
} sequence;

typedef struct {
    const sequence *items;
    int count; /* 0 means one sequence, with no cache */
} sequence_list;

/* A linear layer's weights, fetched some rows at a time and by several threads at once. */
typedef struct {
    void *user;
    utter_status (*read)(const void *user, int first, int count, float *values);
    /* If not NULL, reads rows as blocks of the layer's fastest type, to be used unchanged. */
    utter_status (*read_blocks)(const void *user, int first, int count, void *blocks);
    /* If not NULL, called before the first read. It is skipped if no row is read. */
    utter_status (*prepare)(void *user);
} row_source;

/* One op on some rows. The transfers carry history between steps. They touch nothing that the op
 * writes, and write nothing that it reads, so they may run beside it. */
typedef struct {
    const tensor *op;
    int64_t first;
    int rows; /* may be 0 */
    view out, in[OP_MAX_INPUTS];
    transfer restore, save[OP_MAX_INPUTS];
    sequence_list sequences;
} op_job;

/* Whether an op mixes rows. Such an op takes the sequences one at a time, each as a whole piece
 * that starts at row 0. */
static inline bool mixes_rows(const tensor *op)
{
    return !op->single && (op->op == OP_TIME_NORM || op->reach.left || op->reach.right);
}

static inline void piece_start(op_job *piece, int count)
{
    piece->in[0].length = piece->rows = count;
}

static inline void piece_end(op_job *piece)
{
    piece->out.first -= piece->rows;
    for (int input = 0; input < OP_MAX_INPUTS; input++)
        piece->in[input].first -= piece->rows;
}

typedef enum { COPY_IN, COPY_OUT, COPY_WITHIN } copy_direction;

typedef enum {
    /* For tensors that the jobs of one run both make and read, so a back end may keep them
     * elsewhere. Such memory is never given to copy(). */
    FOR_ONE_RUN,
    UNTIL_RELEASED,
    /* UNTIL_RELEASED, for a graph's inputs and outputs. A device may keep them on the host, and
     * send or fetch all of a run's at once. */
    NEAR_HOST,
} lifetime;

/* Keeps packed weights from one start of a model to the next. The back end asks for and offers
 * matrices in the order of loading, each with a label that changes with its packing. */
typedef struct weight_store weight_store;
struct weight_store {
    /* False if the store lacks these weights, and then `data` is all zeros or untouched. */
    bool (*read)(weight_store *s, uint64_t label, void *data, size_t bytes, thread_team *team);
    void (*keep)(weight_store *s, uint64_t label, const void *data, size_t bytes);

    /* A store of its own for a network that loads, from the file at `path`, after its model. It may
     * be NULL. close_late() frees that store, and takes the result of loading. */
    weight_store *(*open_late)(const weight_store *s, const char *network, const char *path);
    void (*close_late)(weight_store *late, utter_status status);
};

/* In the label of a piece that is no matrix, but a verdict of nn/verdict.h. */
#define STORED_VERDICT (UINT64_C(1) << 63)

/* While a network's types are being chosen, its layers have no weights of their own. Their jobs go
 * to a lender, which gives them weights and passes them to the back end, in several runs. */
typedef struct lender lender;
struct lender {
    utter_status (*run)(lender *l, const op_job *jobs, int count, const atomic_bool *cancel);
};

static inline lender *lender_of(const tensor *op)
{
    return op->op == OP_CONV || op->op == OP_LSTM ? op->conv.layer.lender : NULL;
}

typedef struct backend backend;

/* Weights are loaded by one thread at a time, perhaps while others run jobs, and last until
 * unload() or close(). Any thread may call the other functions. */
struct backend {
    int64_t memory;         /* bytes; a model that needs more is refused before it loads */
    bool is_metered;        /* The memory is the host's, and is reported through base/work.h. */
    weight_store *store;    /* for the owner to set while a model loads; may be NULL */
    int group, group_count; /* for the loader to set: the next matrices' group, from 1, or 0 */
    thread_team *team;      /* also for the host's work between runs, such as sampling */
    char name[16];          /* of the device, as backend_open() takes it */
    atomic_uint ops_on_cpu; /* a bit for each op_kind that the device has handed to the CPU */

    number_type (*fastest_type)(const backend *b, type_set allowed, const conv_shape *shape);

    /* Sets layer->type to the fastest allowed type, and fills in `packed`, `lead` and `lag`. bias
     * may be NULL. */
    utter_status (*load_conv)(backend *b, conv_layer *layer, type_set allowed, const float *weight,
                              const float *bias);
    /* load_conv() for a layer of one tap. Q8 may be allowed, and Q4 alone. */
    utter_status (*load_linear)(backend *b, conv_layer *layer, type_set allowed,
                                const row_source *weight, const float *bias);
    utter_status (*load_values)(backend *b, const float *values, size_t count, const float **out);
    /* Offers a store the weights of a layer that was loaded without one. */
    utter_status (*offer)(backend *b, const conv_layer *layer, weight_store *store);
    /* Frees the matrices of a group, which may then take others. */
    void (*unload)(backend *b, int group);

    /* On failure, sets the message of a UTTER_ENOMEM and returns NULL. */
    void *(*alloc)(backend *b, size_t bytes, lifetime life);
    void (*release)(backend *b, void *memory); /* Accepts NULL. */
    /* The two ranges may overlap. */
    void (*copy)(backend *b, void *to, const void *from, size_t bytes, copy_direction direction);

    /* A cache starts empty, and keeps its contents as it grows. */
    utter_status (*cache_new)(backend *b, cache_shape shape, kv_cache **out);
    utter_status (*cache_reserve)(backend *b, kv_cache *cache, int positions);
    /* Both caches have one shape, and room for the positions. Later positions of `to` may be
     * overwritten. */
    void (*cache_copy)(backend *b, kv_cache *to, const kv_cache *from, int positions);
    void (*cache_free)(backend *b, kv_cache *cache); /* Accepts NULL. */

    /* The best number of rows in a step, for ops whose widest tensor has this many channels. */
    int (*tile_rows)(const backend *b, int channels);

    /* Runs jobs in order. Stops early with UTTER_ECANCELLED if `cancel` is given and set. */
    utter_status (*run)(backend *b, const op_job *jobs, int count, const atomic_bool *cancel);

    /* Fails while the device is out of order, after trying to start it anew. May be NULL. */
    utter_status (*check)(backend *b);

    void (*close)(backend *b);
};

#endif
