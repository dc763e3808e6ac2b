/* A stack of pre-norm transformer layers, from embeddings to the final norm. A model describes it
 * in two tables, and keeps its own embeddings and output layers. Each layer is
 *
 *     x += Attention(Norm(x))           with optional norms on q and k, then rotary positions
 *     x += Attention(Norm(x), context)  if there is a context
 *     x += Down(f(Up(Norm(x))))         or Down(f(Gate(..)) * Up(..))
 *
 * In the parallel form the last line reads x as the layer received it. */
#ifndef UTTER_NN_TRANSFORMER_H
#define UTTER_NN_TRANSFORMER_H

#include "graph/runner.h"
#include "nn/linear.h"

typedef struct {
    int layers, width, hidden;
    int heads, key_heads, depth;
    float score_scale;
    bool parallel;
    bool rms; /* Otherwise norms take out the mean, and have a bias. */
    float epsilon;
    activation activation;
    bool attention_bias, mlp_bias;

    int rotary; /* channels of a head that turn; may be 0 */
    float rotary_base;

    bool causal;       /* Only then is there a cache. */
    bool fits_halves;  /* Its keys and values stay within half precision's range. */
    bool skips_unread; /* The last layer spares a sequence's `unread` rows all but k and v. */
    int window, window_period; /* as in attention_layer, for layers 0, period, 2 * period, ... */

    int context_width, context_heads; /* 0 if there is no cross-attention */
    bool rotate_context;              /* Its queries and keys turn too, each by its own position. */
} transformer_shape;

/* A layer's tensors are LAYERS.INDEX.NAME.weight and .bias. What a model lacks is NULL. */
typedef struct {
    const char *layers, *final_norm;
    const char *attention_norm, *attention_out, *q_norm, *k_norm;
    const char *q, *k, *v;
    const char *qkv;  /* the three in one matrix, one after the other, ... */
    bool interleaved; /* ... or head by head */
    bool paired;      /* Separate q and k are as matrix_unpair() takes them. */
    const char *cross_norm, *cross_q, *cross_k, *cross_v, *cross_out;
    const char *mlp_norm, *gate, *up, *down; /* A gated `up` with no `gate` has the gate first. */
} transformer_names;

typedef struct {
    transformer_shape shape;
    backend *backend;
    graph *body, *context;
    bool half_cache; /* only beside weights of 8 bits or fewer, whose error is far larger */
} transformer;

/* Products take n->allowed, but those that make queries and keys take `key_types`: an error there
 * is magnified by the softmax. Call transformer_free() in any case. */
utter_status transformer_load(transformer *t, net *n, const transformer_shape *shape,
                              const transformer_names *names, type_set key_types);
void transformer_free(transformer *t);

/* About how much memory the layers' weights take in these types. */
double transformer_bytes(const transformer_shape *shape, number_type usual, number_type keys);

/* Refuses a model of this size, before it loads, if it cannot fit. */
utter_status transformer_check_memory(const weight_file *file, const backend *b, double bytes);

/* A layer's three projections, however the file stores them. */
typedef struct {
    matrix q, k, v;
} projections;

projections transformer_projections(net *n, const transformer_shape *shape,
                                    const transformer_names *names, int layer);

/* ---- Running --------------------------------------------------------------------------------- */

/* The working memory of one request, which may run any sequences. */
typedef struct {
    const transformer *model;
    const atomic_bool *cancel;
    runner *body;
    buffer turns;
} transformer_pass;

/* `cancel` may be NULL. Call transformer_pass_free() in any case. */
utter_status transformer_pass_init(transformer_pass *p, const transformer *t,
                                   const atomic_bool *cancel);
void transformer_pass_free(transformer_pass *p);

/* An empty cache for a sequence, to be freed by the back end. */
utter_status transformer_cache(const transformer *t, kv_cache **out);

/* A sequence that goes on from where another stands, with a cache of its own. That is to be freed
 * likewise, even after a failure. */
utter_status transformer_fork(const transformer *t, const sequence *from, sequence *to);

/* What cross-attention needs of x, which is [rows][context_width]; to be freed likewise. */
utter_status transformer_context(transformer_pass *p, const float *x, int rows, kv_cache **out);

/* From x to `out`, both [all the sequences' rows][width], in one pass over the weights. Each cache
 * grows to fit, and `past` moves on. Without `positions`, one for each row, they count from `past`.
 */
utter_status transformer_run(transformer_pass *p, sequence *sequences, int count, const float *x,
                             const int32_t *positions, float *out);

#endif
