/* The blocks from which a model writes its transformer's layer, and the pass that runs the layers.
 * Two tables give the sizes and the tensors' names. Embeddings and output layers are the model's.
 */
#ifndef UTTER_NN_TRANSFORMER_H
#define UTTER_NN_TRANSFORMER_H

#include "graph/runner.h"
#include "nn/linear.h"
#include "nn/verdict.h"

typedef struct {
    int layers, width, hidden; /* A `hidden` of 0 is as the tensors have it. */
    int heads, kv_heads, head_dim;
    int context_width, context_heads; /* of cross-attention; 0 if there is none */
    float score_scale;
    bool rms; /* RMSNorm, or else LayerNorm with a bias */
    float epsilon;
    activation activation;
    bool attention_bias, mlp_bias;
    bool out_bias;    /* The output of attention has a bias, even if q, k and v have none. */
    bool no_key_bias; /* A separate k has no bias, even if q and v have one. */
    int rope_dim;     /* channels of a head that RoPE rotates; may be 0 */
    float rope_theta;
    bool fits_fp16;       /* The keys and values stay within fp16's range. */
    int context_kv_heads; /* 0 means context_heads */
    int input_width;      /* for a stack with a `before`; 0 means width */
    int row_width;        /* of an input of one row for all layers, after RoPE's; may be 0 */
} transformer_shape;

/* The attention of Vaswani et al. 2017: heads that fill the width, biases, and scores scaled by
 * 1 / sqrt(head_dim). */
transformer_shape multi_head_shape(int width, int head_dim);

static inline int context_kv_heads(const transformer_shape *s)
{
    return s->context_kv_heads ? s->context_kv_heads : s->context_heads;
}

/* A layer's tensors are LAYERS.INDEX.NAME.weight and .bias. A module that the model lacks is
 * NULL. */
typedef struct {
    const char *layers, *final_norm;
    const char *attention_norm, *attention_out, *q_norm, *k_norm;
    const char *q, *k, *v;
    const char *qkv;  /* q, k and v in one matrix, one after the other, ... */
    bool interleaved; /* ... or head by head */
    bool paired;      /* Separate q and k are as matrix_unpair() takes them. */
    const char *cross_norm, *cross_q, *cross_k, *cross_v, *cross_out;
    const char *mlp_norm, *gate, *up, *down; /* A gated `up` with no `gate` has the gate first. */
    bool gate_last;                          /* That `up` has the gate second instead. */
    bool unnumbered;   /* There is one layer, whose tensors are LAYERS.NAME.weight and .bias. */
    bool needs_biases; /* A converted file gets zeros for the biases that the model lacks. */
    const char *extra_norm;                  /* after final_norm */
    const char *cross_q_norm, *cross_k_norm; /* on each head */
} transformer_names;

/* LAYERS.INDEX.MODULE, where `module` is a field of `names`. */
name transformer_module(const transformer_names *names, int layer, const char *module);

typedef struct {
    transformer_shape shape;
    backend *backend;
    graph *body, *context;
    bool context_rope; /* The context's keys are rotated by their positions. */
    bool fp16_cache;   /* if measured, or beside weights of 8 bits, whose error is far larger */
} transformer;

void transformer_free(transformer *t); /* Accepts a zeroed one. */

/* A layer's three projections, however the file stores them. */
typedef struct {
    matrix q, k, v;
} projections;

projections transformer_projections(net *n, const transformer_shape *shape,
                                    const transformer_names *names, int layer);

/* ---- Recording ------------------------------------------------------------------------------- */

/* What the blocks of one layer need. Matmuls take net->allowed, but those that make queries and
 * keys take `key_types`: an error there is magnified by the softmax. */
typedef struct {
    net *net;
    const transformer_shape *shape;
    const transformer_names *names;
    type_set key_types;
    int layer;
    const tensor *rope; /* [T][rope_dim]: each row's cosines and sines; NULL if rope_dim is 0 */
    const void *config; /* the stack's */
    const tensor *positions; /* if given, those of `rope`, as op_rope_at() takes them */
    const tensor *row;       /* [1][row_width]; NULL if that is 0 */
    type_set mlp_types;      /* if not 0, for the MLP in place of net->allowed */
    bool values_apart;       /* v takes net->allowed, in a matmul of its own, and not `key_types` */
} transformer_builder;

/* Records layer b->layer: [T][width] -> [T][width]. */
typedef const tensor *transformer_layer(const transformer_builder *b, const tensor *x);

/* A model's description of a transformer: one layer many times, and the final norm. It is measured
 * in four stages: keys, attention, mlp and kv. Their names follow that of `types`, or of "". */
typedef struct {
    const transformer_shape *shape;
    const transformer_names *names;
    stage_types types, key_types;
    transformer_layer *layer;
    const void *config;                /* whatever else the layer depends on */
    bool context_rope;                 /* as in `transformer` */
    transformer_layer *before, *after; /* the layers and the final norm; each may be NULL */
} transformer_stack;

/* Also loads what makes keys and values from a context, if the layers have cross-attention. Call
 * transformer_free() even after a failure. */
utter_status transformer_load(transformer *t, net *n, const transformer_stack *stack);

/* A low estimate of the weights' memory. Blocks that a file stores may be as small as q4's. */
double transformer_bytes(const transformer_stack *stack, utter_precision precision,
                         bool keeps_blocks);

/* Refuses a model of this size, before it loads, if it cannot fit. */
utter_status transformer_check_memory(const weight_file *file, const backend *b, double bytes);

/* The blocks bind the tensors of layer b->layer. `module` is a field of b->names. */
const tensor *nn_norm(const transformer_builder *b, const char *module, const tensor *x);

/* The two kinds of relative position, as in attention_layer. A table that a model lacks is NULL. */
typedef struct {
    const float *keys, *values; /* [2 * window + 1][head_dim] (Shaw et al. 2018) */
    const float *bias;          /* [heads][2 * window + 1] (Raffel et al. 2020) */
    int window;
} relative_positions;

typedef struct {
    const char *q_norm, *k_norm; /* if given, norms on each head, before RoPE */
    const tensor *rope;
    bool causal;      /* Only causal attention has a KV cache. */
    int window;       /* as in attention_layer */
    bool skip_unread; /* The last layer spares a sequence's `unread` rows all but k and v. */
    bool rope_values; /* RoPE rotates v too. */
    relative_positions relative;
} self_attention_call;

/* [T][width] -> [T][heads * head_dim], as in nn_self_attention(b, x, .causal = true) */
#define nn_self_attention(b, x, ...)                                                               \
    nn_self_attention_with(b, x, (self_attention_call){ __VA_ARGS__ })
const tensor *nn_self_attention_with(const transformer_builder *b, const tensor *x,
                                     self_attention_call call);

/* [T][width] -> [T][context_heads * head_dim]. `rope`, for the queries, may be NULL. */
const tensor *nn_cross_attention(const transformer_builder *b, const tensor *x, const tensor *rope);

/* residual + Out(heads), after either kind of attention. */
const tensor *nn_attention_out(const transformer_builder *b, const char *module,
                               const tensor *heads, const tensor *residual);

/* residual + Down(f(Up(x))), or with a gated activation residual + Down(f(Gate(x)) * Up(x)). */
const tensor *nn_mlp(const transformer_builder *b, const tensor *x, const tensor *residual);

/* ---- Running --------------------------------------------------------------------------------- */

/* One position's cosines and then sines, [rope_dim], as op_rope() takes them. */
void rope_row(int rope_dim, float theta, int64_t position, float *row);

/* The working memory of one request, which may run any sequences. */
typedef struct {
    const transformer *model;
    const atomic_bool *cancel;
    runner *body;
    buffer rope, positions; /* [T][rope_dim], and int32 [T] */
    const float *row;       /* [row_width], for the caller to set */
} transformer_pass;

/* `cancel` may be NULL. Call transformer_pass_free() even after a failure. */
utter_status transformer_pass_init(transformer_pass *p, const transformer *t,
                                   const atomic_bool *cancel);
void transformer_pass_free(transformer_pass *p);

/* An empty KV cache for a sequence. Free it with the back end's cache_free(). */
utter_status transformer_cache(const transformer *t, kv_cache **out);

/* Copies a sequence and its KV cache. Free the new cache with cache_free(), even after a
 * failure. */
utter_status transformer_fork(const transformer *t, const sequence *from, sequence *to);

/* The keys and values that cross-attention needs of x, [rows][context_width]. Free them with
 * cache_free(). */
utter_status transformer_context(transformer_pass *p, const float *x, int rows, kv_cache **out);

/* From x to `out`, both [all the sequences' rows][width], in one pass over the weights. Each cache
 * grows to fit, and `past` moves on. `positions` has an entry for each row; if it is NULL,
 * positions count from `past`. */
utter_status transformer_run(transformer_pass *p, sequence *sequences, int count, const float *x,
                             const int32_t *positions, float *out);

/* transformer_run() with another runner, whose graph starts with the body. Gives the first output,
 * and leaves the other outputs to be read. */
utter_status transformer_run_on(transformer_pass *p, runner *r, sequence *sequences, int count,
                                const float *x, const int32_t *positions, float *out);

#endif
