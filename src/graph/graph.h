/* The op list, and the graph that records it.
 *
 * A tensor is [rows][channels] of f32, a row to a time step. A graph fixes the channels and leaves
 * the rows free, so it is recorded once, when the model loads, and all requests share it.
 *
 * Recording never needs checking: the first failure sticks to the graph, later ops do nothing, and
 * graph_status() reports it. */
#ifndef UTTER_GRAPH_GRAPH_H
#define UTTER_GRAPH_GRAPH_H

#include "base/common.h"
#include "base/error.h"

enum {
    OP_MAX_INPUTS = 3,
    CONV_MAX_TAPS = 32,
    MAX_HEAD_DIM = 1024,
    RELATIVE_MAX_WINDOW = 31,
    LSTM_UNIT = 32,   /* An LSTM's width is a multiple of this. */
    FUSED_UNIT = 32,  /* see tensor.conv */
    FRAME_PANEL = 16, /* see op_frame_conv() */
};

/* ---- What ops take --------------------------------------------------------------------------- */

/* The type in which a matmul multiplies. Sums are always f32. Q8 and Q4 are the weights of
 * blocks.h, for linear layers only; activations meet them with at least twice their bits.
 *
 * INT8 has 8 bits on both sides, which are first rotated to spread their outliers. It is fast only
 * on some hardware, so allow it beside another type. */
typedef enum { TYPE_F32, TYPE_Q16, TYPE_BF16, TYPE_Q8, TYPE_Q4, TYPE_INT8, TYPE_COUNT } number_type;
typedef unsigned type_set;
#define TYPE_BIT(type) (1u << (type))
#define BLOCKED_TYPES (TYPE_BIT(TYPE_Q8) | TYPE_BIT(TYPE_Q4))

static inline bool is_blocked(number_type type)
{
    return TYPE_BIT(type) & BLOCKED_TYPES;
}

/* The bytes that one weight takes. */
static inline double type_bytes(number_type type)
{
    if (is_blocked(type)) return (type == TYPE_Q4 ? 18 : 34) / 32.0;
    return type == TYPE_F32 ? 4 : type == TYPE_INT8 ? 1 : 2;
}

typedef enum {
    ACT_NONE,
    ACT_LEAKY, /* x, times the slope where negative; the slope is from 0 (ReLU) to 1 */
    ACT_TANH,
    ACT_ELU,        /* e^x - 1 where x is negative */
    ACT_GELU,       /* the exact form, with erf */
    ACT_GELU_TANH,  /* its approximation by tanh */
    ACT_SILU,       /* x * sigmoid(x) */
    ACT_GATED_TANH, /* tanh(first half) * sigmoid(second half), which halves the channels */
} activation_kind;

typedef struct {
    activation_kind kind;
    float slope;
    bool gated; /* f(first half) * second half, as in SwiGLU */
} activation;

#define LEAKY(s) ((activation){ ACT_LEAKY, (s), false })
#define ACTIVATION(kind) ((activation){ (kind), 0, false })
#define GATED(kind) ((activation){ (kind), 0, true })

/* The inputs that an activation reads for each output: 2 for a gate. */
static inline int activation_arity(activation f)
{
    return f.gated || f.kind == ACT_GATED_TANH ? 2 : 1;
}

/* With x zero outside its rows, and weights in PyTorch's order:
 *   ordinary    y[t][o] = sum of w[o][i][k] * x[t * stride + k * dilation - pad_left][i]
 *   transposed  y[t * stride + k - pad_left][o] += w[i][o][k] * x[t][i], for stride * rows rows
 * A linear layer is the ordinary form with one tap.
 *
 * The ordinary form may instead mirror x in its first and last rows, if at most half of the kernel
 * hangs over the end. An x that is no longer than a pad is first extended with zeros. */
typedef struct {
    int inputs, outputs, taps;
    int stride, dilation;
    int pad_left, pad_right;
    bool transposed, mirrored;
    bool few_rows; /* The layer is a small part of the work, so memory counts for more than time. */
} conv_shape;

typedef struct {
    conv_shape shape;
    number_type type;
    const void *packed;    /* weight and bias, in the back end's own form */
    int lead, lag;         /* rows before and after each window that the back end reads too */
    struct lender *lender; /* of backend.h; if not NULL, `packed` is the lender's own */
} conv_layer;

/* Sets the most lead and lag that any back end asks for. */
static inline void ask_most_rows(conv_layer *layer)
{
    const conv_shape *s = &layer->shape;
    const bool is_plain = s->taps > 2 && s->stride == 1 && !s->transposed && !s->mirrored;
    layer->lead = is_plain * 3 * s->dilation;
    layer->lag = is_plain * 2 * s->dilation;
}

/* The other layers are plain f32 arrays in the back end's memory. */
typedef struct {
    const float *weight, *bias; /* [taps][channels], [channels] */
    int taps, dilation;         /* An odd number of taps, padded to keep the length. */
} depthwise_layer;

/* Each run of `width` channels is normalised on its own, with the same gain and bias. */
typedef struct {
    const float *gain, *bias; /* [width]; the bias may be NULL */
    float epsilon;
    int width;
    bool rms; /* The mean is not taken out. */
} norm_layer;

typedef struct {
    const float *table; /* [entries][channels] */
    int entries, channels;
} embedding_layer;

/* x + gain * sin^2(pi * frequency * x) */
typedef struct {
    const float *frequency, *gain; /* [channels] */
} snake_layer;

/* Each run of `width` channels is normalised over those channels and all the rows of a sequence:
 * a group norm, or with a width of 1 an instance norm. Zero or NULL terms are left out of
 *     y = snake(then(((x - mean) / deviation * gain + bias) * scale + shift)) */
typedef struct {
    const float *gain, *bias; /* [channels] */
    float epsilon;
    int width;
    activation then; /* not a gate */
    snake_layer snake;
} time_norm_layer;

/* What op_rearrange() makes of the rows a, b, c. */
typedef enum {
    ROWS_REVERSED,      /* c, b, a */
    ROWS_DOUBLED,       /* a, a, b, b, c, c */
    ROWS_SPREAD,        /* a, 0, b, 0, c, 0 */
    ROWS_LED_BY_MIRROR, /* b, a, b, c */
} row_order;

/* The input row, of `count`, that an output row copies. A result out of range means zeros. */
static inline int64_t source_row(row_order order, int64_t row, int64_t count)
{
    if (order == ROWS_REVERSED) return count - 1 - row;
    if (order == ROWS_LED_BY_MIRROR) return row ? row - 1 : 1;
    return order == ROWS_SPREAD && row % 2 ? -1 : row / 2;
}

/* Where a sequence (see backend.h) finds its keys and values. */
typedef enum {
    KEYS_OF_ROWS,    /* the sequence's rows in this run */
    KEYS_IN_CACHE,   /* its cache, to which this run's keys and values are added */
    KEYS_OF_CONTEXT, /* its context, which op_store_kv() has filled */
} key_source;

/* softmax(scale * q . k) v, in heads of `head_dim` consecutive channels. If there are fewer heads
 * of keys than of queries, each serves a run of them. Masks go by order in the sequence. */
typedef struct {
    int head_dim;
    float scale;
    key_source keys;
    int slot; /* in the cache or context */
    bool causal;
    int window; /* If not 0, query i sees key j only if |i - j| <= window. */

    /* If given, a key j within relative_window of the query i has row j - i + relative_window of
     * each table added to its k and v (Shaw et al. 2018). Only for KEYS_OF_ROWS with no mask. */
    const float *relative_keys, *relative_values; /* [2 * relative_window + 1][head_dim] */
    int relative_window;

    /* If given, q . k gains the head's entry for j - i, or the table's nearest entry (Raffel et al.
     * 2020). Only for KEYS_OF_ROWS, with as many heads of keys as of queries. */
    const float *bias; /* [heads][2 * bias_window + 1] */
    int bias_window;
} attention_layer;

/* ---- Tensors --------------------------------------------------------------------------------- */

typedef enum {
    OP_INPUT,
    OP_COLUMNS,
    OP_EMBED,
    OP_CONV,
    OP_FRAME_CONV,
    OP_DEPTHWISE,
    OP_LAYER_NORM,
    OP_TIME_NORM,
    OP_ACTIVATE,
    OP_SNAKE,
    OP_ADD,
    OP_MODULATE,
    OP_CONCAT,
    OP_REARRANGE,
    OP_ARGMAX,
    OP_LSTM,
    OP_ROPE,
    OP_ATTENTION,
    OP_STORE_KV,
} op_kind;

/* Which rows of its first input an op reads; for the other inputs, see reach_of(). Output comes in
 * groups of `up` rows. Group g reads rows g * down - left to g * down + right, and an input of n
 * rows gives (n + slack) / down groups. */
typedef struct {
    int up, down, left, right, slack;
    bool whole;     /* The op needs the whole piece at once. */
    bool mirrored;  /* The op reads row i in place of row -i. */
    bool recurrent; /* The op also reads its own previous row. */
} op_reach;

typedef struct tensor tensor;

/* y = then(scale * (conv(before(x)) + add + add_too)). Zero fields are left out. */
typedef struct {
    activation before;
    const tensor *add, *add_too;
    float scale;
    activation then;
} conv_extras;

struct tensor {
    op_kind op;
    int channels;
    const tensor *in[OP_MAX_INPUTS]; /* Unused ones are NULL. */
    op_reach reach;
    bool single; /* one row, which is broadcast to all the rows of an op */
    bool final;  /* Each row leads only to the same row of the outputs. */

    const tensor *owner; /* The tensor whose memory this is: itself, unless OP_COLUMNS. */
    int column;          /* the first of the owner's channels that it covers */
    int index;           /* in the order of recording */

    union {
        struct {
            conv_layer layer;
            float slope; /* of the leaky ReLU on the input: 1 for none */
            float scale;
            activation then; /* only in a plain linear layer of whole runs of FUSED_UNIT channels */
        } conv;
        depthwise_layer depthwise;
        norm_layer norm;
        time_norm_layer time_norm;
        snake_layer snake;
        embedding_layer embedding;
        attention_layer attention;
        activation activation;
        row_order order;
        struct { /* of OP_ROPE */
            int head_dim;
            float theta;
        };
        int hop; /* of OP_FRAME_CONV */
    };
};

/* ---- Recording ------------------------------------------------------------------------------- */

typedef struct graph graph;

graph *graph_new(void);    /* NULL when out of memory */
void graph_free(graph *g); /* Accepts NULL. */

/* Keeps the first failure, whose message must just have been set. */
void graph_fail(graph *g, utter_status status);
bool graph_failed(const graph *g);

/* The first failure, with its message set again. */
utter_status graph_status(const graph *g);

/* Inputs and outputs are numbered in the order of recording. An id is an int32 in one channel. */
const tensor *op_input(graph *g, int channels);
const tensor *op_input_row(graph *g, int channels);
void graph_output(graph *g, const tensor *x);

/* The ops recorded from now on are `final`. */
void graph_begin_final(graph *g);

/* Some of x's channels, with no copy. */
const tensor *op_columns(graph *g, const tensor *x, int first, int count);

/* An id outside the table gives a row of zeros. */
const tensor *op_embed(graph *g, const embedding_layer *layer, const tensor *ids);
const tensor *op_conv(graph *g, const conv_layer *layer, const tensor *x, conv_extras extras);
const tensor *op_depthwise(graph *g, const depthwise_layer *layer, const tensor *x);
const tensor *op_layer_norm(graph *g, const norm_layer *layer, const tensor *x);
const tensor *op_activate(graph *g, activation f, const tensor *x);
const tensor *op_snake(graph *g, const snake_layer *layer, const tensor *x);
const tensor *op_add(graph *g, const tensor *a, const tensor *b);
const tensor *op_modulate(graph *g, const tensor *x, const tensor *scale, const tensor *shift);
const tensor *op_concat(graph *g, const tensor *a, const tensor *b); /* side by side */

/* Reorders rows. Needs the whole piece, which must be one sequence. */
const tensor *op_rearrange(graph *g, row_order order, const tensor *x);

/* `scale` and `shift` are single rows, and each may be NULL. */
const tensor *op_time_norm(graph *g, const time_norm_layer *layer, const tensor *x,
                           const tensor *scale, const tensor *shift);

/* A length-keeping convolution in f32 whose weights and bias change every `hop` rows (Zeng et al.
 * 2021). A row of `weights` is [outputs / FRAME_PANEL][taps][inputs][FRAME_PANEL]. Inputs come in
 * whole panels, and outputs in pairs of them. */
const tensor *op_frame_conv(graph *g, const tensor *x, const tensor *weights, const tensor *bias,
                            int hop);

/* The id of each row's first largest channel, or -1 if the row has a NaN or an infinity. */
const tensor *op_argmax(graph *g, const tensor *x);

/* An LSTM that starts from zeros. `gates` is the inputs' share of i, f, g and o, side by side, and
 * the linear layer gives that of the previous output. */
const tensor *op_lstm(graph *g, const conv_layer *recurrent, const tensor *gates);

/* Rotary position embedding. A row of `rope` holds n cosines and then n sines, which rotate
 * channels i and i + n of each head as a pair. The head's other channels are copied. */
const tensor *op_rope(graph *g, const tensor *x, int head_dim, const tensor *rope);

/* op_rope() where pair i of a row turns by position / theta^(i / n). A back end may then work from
 * `positions`, an int32 for each row, and not from the table. */
const tensor *op_rope_at(graph *g, const tensor *x, int head_dim, const tensor *rope,
                         const tensor *positions, float theta);

/* With KEYS_OF_CONTEXT, k and v are NULL. */
const tensor *op_attention(graph *g, const attention_layer *layer, const tensor *q, const tensor *k,
                           const tensor *v);

/* Adds keys and values to a slot of each sequence's cache. The op is an output of the graph, one
 * channel of zeros, so that it runs when any output is read. */
void op_store_kv(graph *g, int slot, int head_dim, const tensor *k, const tensor *v);

/* A new graph in which the only output of `first` is the only input of `second`. It has the inputs
 * of `first`, and the outputs of both. Free it even after a failure. */
utter_status graph_chain(const graph *first, const graph *second, graph **out);

/* ---- Reading a recorded graph ---------------------------------------------------------------- */

typedef struct {
    const tensor *const *items;
    int count;
} tensor_list;

tensor_list graph_tensors(const graph *g);
tensor_list graph_outputs(const graph *g);

/* An op's name, such as "lstm". */
const char *op_name(op_kind kind);

op_reach conv_reach(const conv_shape *shape);

/* The reach of any op on any of its inputs. */
op_reach reach_of(const tensor *t, int input);

static inline bool is_broadcast(const tensor *t, int input)
{
    return t->in[input]->single && !t->single;
}

#endif
