/* What the files of the GPU back end share.
 *
 * Every address that this back end gives out is the host's. The address names memory on the device
 * too, which holds the true contents. The host's side stays untouched, and so costs nothing, until
 * an op that the device lacks needs it: then the CPU back end runs the very same job on it. A
 * graph's inputs and outputs have only the host's side, and cross with each run.
 *
 * All calls below that take a device need its lock. */
#ifndef UTTER_GGML_DEVICE_H
#define UTTER_GGML_DEVICE_H

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <pthread.h>

#include "base/arena.h"
#include "graph/backend.h"

/* One of ggml's tensors. Shapes are written in ggml's order, which is ours reversed: [channels,
 * rows]. */
typedef struct ggml_tensor node;

/* A buffer as an array. */
#define ITEMS(type, b) ((type *)(b).data)
#define COUNT_IN(type, b) ((int)((b).size / sizeof(type)))

/* A place in the device's memory. */
typedef struct {
    ggml_backend_buffer_t buffer;
    size_t offset;
} place;

typedef struct region {
    struct region *next;
    char *host;
    size_t bytes;
    lifetime life;
    place place;           /* only UNTIL_RELEASED */
    const float *times_pi; /* of a snake's frequencies; made when first needed */
} region;

/* Weights that are freed together. */
typedef struct {
    buffer chunks; /* of ggml_backend_buffer_t */
    place unused;  /* the rest of the last chunk */
    size_t bytes;  /* of all the chunks */
} weight_group;

typedef struct plan plan;
typedef struct cell_pool cell_pool;

/* How the rows of a run meet their caches, or their contexts; see cache.h. */
typedef struct {
    const cell_pool *pool; /* NULL unless all the sequences have such a cache, in one pool */
    buffer groups;         /* of lane_groups */
    buffer queries;        /* of lane_querys: group by group, and lane by lane */
    bool in_order;         /* Query i is row i of the run. */
} lane_layout;

/* What has crossed to and from the device, for bench/gpu_recorder.c. */
typedef struct {
    int64_t uploads, downloads, copies_within;
    int64_t bytes_in, bytes_out;
} traffic;

/* One of ggml's devices. Its streams share state, so all its models take turns. */
typedef struct {
    ggml_backend_dev_t handle;
    pthread_mutex_t lock;
    bool is_watched; /* for the process's exit */
} hardware;

typedef struct device device;
struct device {
    backend interface; /* first, so that the two pointers convert */
    device *next;      /* in the process */
    backend *cpu;
    hardware *hardware;
    ggml_backend_t stream; /* NULL if it has failed, and could not be made anew */
    ggml_backend_buffer_type_t memory_type;
    bool is_gpu; /* and not ggml's CPU device */
    bool is_cuda;
    atomic_bool has_failed; /* The last graph failed. */
    bool has_exited;        /* The process is ending, and all of ggml's objects are freed. */
    size_t alignment;
    int64_t used;   /* bytes, of interface.memory */
    buffer buffers; /* of ggml_backend_buffer_t: all from gpu_buffer_new() */

    region *regions, *values; /* from alloc(), and from load_values() */
    cell_pool *cell_pools;
    uint64_t stamps;
    lane_layout lanes[2]; /* of the present run */
    const float *zero;

    arena host_weights;
    buffer groups; /* of weight_group, by backend.group */
    int threads;

    plan *plans; /* the latest used first */
    int plans_built;
    ggml_gallocr_t scratch;
    size_t scratch_bytes;
    ggml_backend_buffer_t mailbox; /* the feeds and fetches of the plan that runs */
    int mailbox_plan;              /* the number of the plan whose constant feeds it holds */
    buffer key, staging;
    traffic traffic;

    /* For tests: */
    int streams_made;
    unsigned lacking; /* a bit for each op_kind that the device is taken to lack */
    enum ggml_status (*compute)(ggml_backend_t stream, struct ggml_cgraph *graph);
};

/* ---- discover.c ------------------------------------------------------------------------------ */

hardware *gpu_hardware(int index); /* NULL if there is none */

/* Replaces the stream, which Metal refuses to use again after a failure. Memory is not the
 * stream's, and stays. */
utter_status gpu_restart(device *d);

/* ---- log.c ----------------------------------------------------------------------------------- */

/* Every call to ggml that may log or abort comes between these two. */
void gpu_listen(void);
void gpu_stop_listening(void);

/* The errors that ggml has logged on this thread, as one line; empty if there were none. */
const char *gpu_errors(void);
void gpu_clear_errors(void);

/* ---- memory.c -------------------------------------------------------------------------------- */

/* Room for a node that is in no graph's context. */
typedef struct {
    _Alignas(CACHE_LINE) char bytes[sizeof(node) + (size_t)2 * CACHE_LINE];
} node_room;

node *gpu_node_in(node_room *room, enum ggml_type type, int64_t width, int64_t rows);
node *gpu_node_at(node *n, place at);

utter_status gpu_fail_memory(const device *d, size_t more_bytes);
utter_status gpu_buffer_new(device *d, size_t bytes, ggml_backend_buffer_t *out);
/* Accepts NULL, and a buffer that the process's exit has freed. */
void gpu_buffer_free(device *d, ggml_backend_buffer_t memory);

void gpu_read(device *d, place from, void *to, size_t bytes);
void gpu_write(device *d, place to, const void *from, size_t bytes);

void *gpu_alloc(device *d, size_t bytes, lifetime life);
void gpu_release(device *d, void *memory); /* After gpu_forget() of its region. */
void gpu_copy(device *d, void *to, const void *from, size_t bytes, copy_direction direction);

const region *gpu_region_of(const device *d, const void *address);
place gpu_place_of(const device *d, const void *address);

/* Copy between the device's and the host's side of an address, if it has both. */
void gpu_download(device *d, const void *address, size_t bytes);
void gpu_upload(device *d, const void *address, size_t bytes);

/* ---- weights.c ------------------------------------------------------------------------------- */

/* A convolution as one matrix, each of whose rows meets a window of input rows: [tap][input]. A
 * transposed one has a row for each phase and output. Quantised rows are padded to whole blocks. */
typedef struct {
    node_room room;
    node *matrix;
    const float *bias; /* from load_values(); NULL if it is all zeros */
    type_set allowed;
    bool may_round;    /* The layer's matmul need not keep the digits of f32. */
    conv_layer on_cpu; /* made when first needed */
} device_conv;

static inline int window_taps(const conv_shape *s)
{
    return s->transposed ? DIV_UP(s->taps, s->stride) : s->taps;
}

utter_status gpu_load_conv(device *d, conv_layer *layer, type_set allowed, const float *weight,
                           const float *bias);
utter_status gpu_load_linear(device *d, conv_layer *layer, type_set allowed,
                             const row_source *weight, const float *bias);
number_type gpu_fastest_type(const backend *b, type_set allowed, const conv_shape *s);
utter_status gpu_offer(const conv_layer *layer, weight_store *store);
void gpu_unload(device *d, int group); /* After gpu_forget() of all plans. */
utter_status gpu_load_values(device *d, const float *values, size_t count, const float **out);

/* Values from load_values(), each times pi. */
utter_status gpu_times_pi(device *d, const float *values, const float **out);

/* Packs a layer of the device for the CPU back end. */
utter_status gpu_layer_on_cpu(device *d, const conv_layer *layer, conv_layer *out);

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct {
    int64_t first, end;
} span;

/* The rows of an input that a job reaches, padding included, and the reached rows that exist. */
span gpu_reached(const op_job *j, int input);
span gpu_readable(const op_job *j, int input);

/* False if this back end has no translation of the job, with all of its options. */
bool gpu_supports(const device *d, const op_job *j);

/* Runs the `supported` jobs up to the first that the device lacks, and sets *done to their number.
 * The step has `count` jobs left in all. */
utter_status gpu_run_supported(device *d, const op_job *jobs, int supported, int count, int *done);
utter_status gpu_run_on_cpu(device *d, const op_job *j);

/* Frees the plans that use a region or a pool of cells, or with NULL all of them. */
void gpu_forget(device *d, const void *memory);

#endif
