/* What the files of the GPU back end share.
 *
 * Every address that this back end gives out is the host's. The address names memory on the device
 * too, which holds the true contents. The host's side stays untouched, and so costs nothing, until
 * an op that the device lacks needs it: then the CPU back end runs the very same job on it.
 *
 * All calls below need the lock of gpu.c. */
#ifndef UTTER_GGML_DEVICE_H
#define UTTER_GGML_DEVICE_H

#include <ggml-alloc.h>
#include <ggml-backend.h>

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
    place place; /* Memory for one run has no place, since ggml places those tensors. */
} region;

typedef struct plan plan;
typedef struct cell_pool cell_pool;

typedef struct {
    backend interface; /* first, so that the two pointers convert */
    backend *cpu;
    ggml_backend_dev_t handle;
    ggml_backend_t stream;
    ggml_backend_buffer_type_t memory_type;
    bool is_gpu; /* and not ggml's CPU device */
    size_t alignment;
    int64_t used; /* bytes, of interface.memory */

    region *regions, *values; /* from alloc(), and from load_values() */
    cell_pool *cell_pools;
    const float *zero;

    arena host_weights;
    buffer chunks; /* of ggml_backend_buffer_t, which hold the weights */
    place unused;  /* the rest of the last chunk */
    int threads;

    plan *plans; /* the latest used first */
    ggml_gallocr_t scratch;
    size_t scratch_bytes;
    buffer key, staging;

    /* For tests: */
    unsigned lacking; /* a bit for each op_kind that the device is taken to lack */
    int plans_built;
} device;

/* ---- discover.c ------------------------------------------------------------------------------ */

ggml_backend_dev_t gpu_handle(int index);

/* ---- memory.c -------------------------------------------------------------------------------- */

/* Room for a node that is in no graph's context. */
typedef struct {
    _Alignas(CACHE_LINE) char bytes[sizeof(node) + (size_t)2 * CACHE_LINE];
} node_room;

node *gpu_node_in(node_room *room, enum ggml_type type, int64_t width, int64_t rows);
node *gpu_node_at(node *n, place at);

utter_status gpu_fail_memory(const device *d, size_t more_bytes);
utter_status gpu_buffer_new(device *d, size_t bytes, ggml_backend_buffer_t *out);
void gpu_buffer_free(device *d, ggml_backend_buffer_t memory); /* Accepts NULL. */

void gpu_read(place from, void *to, size_t bytes);
void gpu_write(place to, const void *from, size_t bytes);

void *gpu_alloc(device *d, size_t bytes, lifetime life);
void gpu_release(device *d, void *memory); /* After gpu_forget() of its region. */
void gpu_copy(device *d, void *to, const void *from, size_t bytes, copy_direction direction);

const region *gpu_region_of(const device *d, const void *address);
place gpu_place_of(const device *d, const void *address);

/* Copy between the device's and the host's side of an address, if it has both. */
void gpu_download(const device *d, const void *address, size_t bytes);
void gpu_upload(const device *d, const void *address, size_t bytes);

/* ---- weights.c ------------------------------------------------------------------------------- */

/* A convolution as one matrix, each of whose rows meets a window of input rows: [tap][input]. A
 * transposed one has a row for each phase and output. Quantised rows are padded to whole blocks. */
typedef struct {
    node_room room;
    node *matrix;
    const float *bias; /* from load_values(); NULL if it is all zeros */
    type_set allowed;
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
utter_status gpu_load_values(device *d, const float *values, size_t count, const float **out);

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
bool gpu_supports(const op_job *j);

/* Runs the `supported` jobs up to the first that the device lacks, and sets *done to their number.
 * The step has `count` jobs left in all. */
utter_status gpu_run_supported(device *d, const op_job *jobs, int supported, int count, int *done);
utter_status gpu_run_on_cpu(device *d, const op_job *j);

/* Frees the plans that use a region or a pool of cells, or with NULL all of them. */
void gpu_forget(device *d, const void *memory);

#endif
