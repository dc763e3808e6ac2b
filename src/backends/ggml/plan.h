/* A plan is one of ggml's graphs, with what the host must give it before each run and fetch after.
 * A builder records one. As with our own graphs, the first failure sticks until the end. */
#ifndef UTTER_GGML_PLAN_H
#define UTTER_GGML_PLAN_H

#include "backends/ggml/device.h"

/* An input that the host gives to a plan. Ops that describe the same feed share it. */
typedef struct feed feed;
struct feed {
    /* If NULL, the values are the rows at `host`, whose stride in floats is the first fact. */
    void (*fill)(device *d, const feed *f, void *values);
    const void *host;
    int64_t facts[6]; /* for `fill` */
    int64_t width, rows;
    int32_t type;     /* a ggml_type */
    int32_t constant; /* The values are the same in each run of the plan. */
    node *node;
    size_t offset; /* in the mailbox */
};

typedef struct {
    node *node;
    void *host;
    size_t offset;
} fetch;

typedef struct context_link {
    struct ggml_context *context;
    struct context_link *next;
} context_link;

struct plan {
    plan *next;
    buffer key;
    int number, jobs;

    context_link *contexts;
    struct ggml_cgraph *graph;

    /* The mailbox holds the constant feeds, the other feeds and the fetches. A run then needs one
     * upload and one download. */
    buffer feeds, fetches;
    size_t constants_end, feeds_end, fetches_end;

    buffer saves; /* of transfers, of tensors that an earlier plan or the CPU has made */
    buffer uses;  /* of pointers to regions and pools of cells */
};

/* A node that must be computed, in the order of its job. */
typedef struct {
    node *node;
    int job;
} root;

typedef struct {
    device *device;
    plan *plan;
    utter_status status;
    size_t nodes; /* at most, so far */
    buffer roots;

    const op_job *jobs;
    int job;          /* the job that is being recorded */
    bool exact;       /* That job's matmuls must keep the digits of f32. */
    node *joint_rope; /* RoPE of that job's input and the next job's together, or NULL */
    node **windows; /* for each earlier job, its tensor from row out.first; NULL if that is empty */
} builder;

/* ---- builder.c ------------------------------------------------------------------------------- */

/* A context with room for the next node. */
struct ggml_context *gpu_context(builder *b);
#define GGML(op, ...) ggml_##op(gpu_context(b), __VA_ARGS__)

void gpu_note(builder *b, buffer *list, const void *item, size_t bytes);
void gpu_use(builder *b, const void *memory);
void gpu_root(builder *b, node *n);
node *gpu_feed(builder *b, feed description);

/* Rows of f32 at one of our addresses. They are a leaf of the graph, since a view would come
 * between the nodes that a device fuses. */
node *gpu_memory(builder *b, const void *address, int64_t width, int64_t rows, size_t stride);
node *gpu_values(builder *b, const float *values, int64_t width, int64_t rows);
node *gpu_zeros(builder *b, int64_t width, int64_t rows, int64_t planes);

/* The index of the job in this plan that has made a tensor, or -1. */
int gpu_maker(const builder *b, const tensor *t);

/* Some rows of an input, or those of the job itself. A single row stays single. */
node *gpu_input_rows(builder *b, const op_job *j, int input, span rows);
node *gpu_input(builder *b, const op_job *j, int input);

node *gpu_rows(builder *b, node *x, int64_t first, int64_t count);
node *gpu_columns(builder *b, node *x, int64_t first, int64_t count);

/* The rows of `above`, then those of `below`. Either may be NULL. */
node *gpu_stack(builder *b, node *above, node *below);

/* Makes x contiguous and aligned. Only copies, joins and arithmetic on two nodes take any other
 * view on every kind of device. */
node *gpu_dense(builder *b, node *x);

/* Makes each row of x aligned, for the ops that take rows at any stride. */
node *gpu_aligned(builder *b, node *x);

/* Adds zeros to x, up to these sizes in its second and third dimension. */
node *gpu_padded(builder *b, node *x, int64_t rows, int64_t planes);

/* ---- limits.c -------------------------------------------------------------------------------- */

/* The name of a limit of CUDA or Metal that the node breaks, or NULL. */
const char *gpu_breach(const node *n);

/* Whether the device has a fused attention for such heads, with keys and values of that type. */
bool gpu_has_flash(const device *d, int head_dim, enum ggml_type type);

/* ---- matmul.c -------------------------------------------------------------------------------- */

/* The dot product of each row of `left` with each row of `right`, summed in f32. */
node *gpu_matmul(builder *b, node *left, node *right);

/* Metal compiles a shader for each size of a batch, so a size that follows the length of a piece is
 * rounded up with this. */
int64_t gpu_round_batch(int64_t size);

/* ---- plan.c ---------------------------------------------------------------------------------- */

/* Makes the graph of a builder's roots. Returns the first job that has a node which the device
 * lacks, or `jobs` if none has. */
int gpu_make_graph(builder *b, int jobs);
utter_status gpu_place_nodes(device *d, plan *p);
utter_status gpu_plan_run(device *d, const plan *p);

/* Runs the roots that a builder has been given, and clears it and its plan. */
utter_status gpu_run_once(builder *b);

/* Keeps the plan's key and the list of what it uses, on which even a plan of no jobs depends. */
void gpu_clear_graph(plan *p);
void gpu_plan_free(plan *p);

static inline plan *gpu_plan_unlink(plan **link)
{
    plan *p = *link;
    *link = p->next;
    return p;
}

/* ---- The ops, each of which gives the job's rows --------------------------------------------- */

node *gpu_conv(builder *b, const op_job *j);
node *gpu_frame_conv(builder *b, const op_job *j);
node *gpu_depthwise(builder *b, const op_job *j);
node *gpu_attention(builder *b, const op_job *j);
node *gpu_activate(builder *b, activation f, node *x);
node *gpu_row_op(builder *b, const op_job *j);

/* ---- translate.c ----------------------------------------------------------------------------- */

/* Plans as many of the `supported` jobs as the device can run, which may be none. */
utter_status gpu_plan_jobs(device *d, const op_job *jobs, int supported, int count, plan *p);

#endif
