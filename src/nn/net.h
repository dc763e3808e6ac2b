/* Layers by name. Each call finds a layer's tensors in the model file, checks their shapes, loads
 * them into the back end and records the op, so a model is written once, as its forward pass.
 * Failures stick to the graph; after one, calls do nothing. */
#ifndef UTTER_NN_NET_H
#define UTTER_NN_NET_H

#include "base/buffer.h"
#include "graph/backend.h"
#include "nn/precision.h"

/* A tensor's name or a prefix of names, passed by value. */
typedef struct {
    char text[WEIGHT_MAX_NAME];
} name;

#define ROOT_NAME ((name){ "" }) /* Its children have no prefix. */

name named(const char *format, ...) PRINTF_LIKE(1, 2);
name child(name parent, const char *format, ...) PRINTF_LIKE(2, 3); /* joined by a dot */

/* A tensor that the forward pass asked for, for converter.h. */
typedef struct found_tensor {
    name name;
    const weight_file *file;
    const weight *weight;
    int stride, dilation;  /* of a convolution with several taps; otherwise 0 */
    const weight *lengths; /* of a weight norm in f32, which is written folded */
    bool renamed;          /* by converter_rename() */
} found_tensor;

/* In a GGUF file, the stride and dilation are the keys "TENSOR.stride" and "TENSOR.dilation". */
#define NET_KEY_STRIDE "stride"
#define NET_KEY_DILATION "dilation"

typedef struct trial trial; /* of trial.h */

typedef struct {
    const weight_file *file;
    backend *backend; /* If NULL, this header's layers load nothing, and the graph cannot run. */
    graph *graph;
    type_set allowed;   /* for the matmuls that are recorded next */
    bool few_rows;      /* of conv_shape, likewise */
    bool keep_blocks;   /* A matrix that is stored in blocks stays so, whatever is allowed. */
    bool steps_in_file; /* Strides and dilations are the file's, not the caller's, as in ONNX. */
    bool bare_names;    /* A matrix or a norm's gain has its layer's name, with no ".weight". */
    bool inputs_first;  /* A matrix is [inputs...][outputs...], as in JAX. */
    type_set used;
    buffer values, bias; /* the tensors last read */
    buffer *tied;        /* If not NULL, nn_linear() loads a matrix once, and notes it here. */
    buffer *found;       /* If not NULL, a found_tensor is appended for each tensor found. */

    utter_precision precision;
    verdict_list *verdicts; /* receives those of net_record_measured(); may be NULL */
    trial *trial;           /* set during that call */
} net;

/* Frees the buffers; the graphs and weights live on. */
void net_finish(net *n);

/* Starts recording a new graph. */
utter_status net_begin(net *n, graph **out);

/* Makes x an output of that graph, and reports its first failure. */
utter_status net_output(net *n, const tensor *x);

bool net_has(const net *n, name tensor_name);
name net_weight_name(const net *n, name layer);

/* Marks the file as unusable. The reason follows the file's name. */
void net_refuse(net *n, const char *reason, ...) PRINTF_LIKE(2, 3);

/* ggml drops leading axes of size 1. Returns the tensor with those axes restored, up to `rank`. */
weight weight_at_rank(const weight_file *file, const weight *w, int rank);

/* A tensor of this shape; NULL on failure. Sizes of 0 accept any, and are filled in. */
const weight *net_find(net *n, name tensor_name, int rank, int *shape);

const weight *net_find_any(net *n, name tensor_name); /* of any shape */

/* Lists the tensor last found under another name, where the file has misnamed it. */
void net_rename_found(net *n, name proper_name);

found_tensor *net_last_found(const net *n); /* NULL if none are listed */

/* These read a tensor into memory that the next read reuses. net_read_second() has a buffer of its
 * own, so that a weight and its bias can be held together. */
float *net_read(net *n, name tensor_name, int rank, int *shape);
float *net_read_second(net *n, name tensor_name, int rank, int *shape);
float *net_read_found(net *n, const weight *w);

/* Hands values to the back end; NULL on failure, or with no back end. */
const float *net_load(net *n, const float *values, size_t count);
const float *net_load_vector(net *n, name tensor_name, int count);

/* ---- Stages, and loading a layer (trial.c) --------------------------------------------------- */

/* A value for n->allowed. In a measured network it also tells which stage it is for, so it may be
 * saved and restored, but not compared or combined. */
type_set net_stage(net *n, stage_types stage);

/* The same, for a stage of its own with the candidates of `whole`, which may be any n->allowed. */
type_set net_split_stage(net *n, type_set whole, name part);

/* In a measured network, makes *flag part of a stage that is either in 16 bits or in f32, such as a
 * KV cache. The flag must not move while the network loads. Elsewhere the flag keeps its value. */
void net_switch(net *n, const char *stage_name, bool *flag);

/* Tells a measured network that the present stage is a decoder's head. Prompts skip a head, so it
 * waits for memory, and q8 costs it hardly more than int8. */
void net_mark_head(net *n);

/* How to load a layer's weights, now or later, and perhaps several times. */
typedef struct {
    /* Uses only the back end and the buffers of `n`, and its graph to hold a failure. */
    utter_status (*load)(const void *data, net *n, type_set allowed, conv_layer *layer);
    const void *data;
    size_t size;
    /* If not NULL, moves what a copy of `data` points to into trial_copy(). False on failure. */
    bool (*copy_arrays)(void *data, trial *t);
    type_set blocks; /* IN_Q8 or IN_Q4 for a matrix that keeps the blocks of its file */
} layer_source;

/* Loads a layer in the types n->allowed. Pass each op that takes the layer to net_note_op(), which
 * returns the op, unless the layer is in f32. */
conv_layer net_load_layer(net *n, conv_shape shape, layer_source source);
const tensor *net_note_op(net *n, const tensor *y);

/* ---- Convolutions ---------------------------------------------------------------------------- */

/* Zero fields mean a length-keeping convolution with a bias and any number of outputs. */
typedef struct {
    int outputs;
    bool transposed, no_bias;
    int dilation;
    bool strided; /* by half of the kernel's size */
    bool causal;  /* Padding mirrors, and is on the left but for what fills the last stride. */
} conv_form;

/* A convolution on its way to the back end. A model may edit it, to fold a constant step into it. A
 * failure leaves the struct empty. The next read reuses its arrays. */
typedef struct {
    conv_shape shape;
    float *weight, *bias;
} conv_weights;

/* A convolution's weight as the file has it, plain or as a weight norm's direction; NULL if the
 * layer has neither. */
const weight *conv_kernel(const weight_file *file, name layer);

/* Scales a slice of a weight norm's direction to its length. */
void fold_length(float *slice, size_t count, float length);

/* Reads LAYER.weight, or folds the two tensors of a weight norm under either of PyTorch's names. */
conv_weights net_read_conv(net *n, name layer, int inputs, conv_form form);

/* A matrix [outputs][inputs] and its bias, as one tap. `outputs` of 0 accepts any number. */
conv_weights net_read_linear(net *n, name matrix_name, name bias_name, int outputs, int inputs);

/* net_read_linear() for LAYER.weight and LAYER.bias. */
conv_weights net_read_dense(net *n, name layer, int outputs, int inputs);

conv_weights conv_outputs(conv_weights w, int first, int count); /* of an ordinary convolution */
conv_layer net_load_conv(net *n, conv_weights w);
const tensor *net_apply_conv(net *n, conv_weights w, const tensor *x, conv_extras extras);

/* Reads and records a convolution. The number of outputs comes first, and then any other fields of
 * conv_call, as in nn_conv(n, l, x, 192, .add = x). */
#define nn_conv(n, layer, x, ...) nn_conv_with(n, layer, x, (conv_call){ .outputs = __VA_ARGS__ })
enum { ANY_WIDTH = 0 };

typedef struct {
    int outputs;
    bool transposed, no_bias, strided, causal;
    int dilation;
    activation before;
    const tensor *add, *add_too;
    float scale;
} conv_call;

const tensor *nn_conv_with(net *n, name layer, const tensor *x, conv_call call);

/* ---- Other layers ---------------------------------------------------------------------------- */

/* x + sin^2(alpha x) / alpha. If the layer has a beta too, beta is the divisor, and both are stored
 * as logarithms. */
const tensor *nn_snake(net *n, name layer, const tensor *x);
snake_layer net_load_snake(net *n, name alpha, int width);

/* One layer of a PyTorch LSTM, such as LAYER.weight_ih_l0 for index 0. */
const tensor *nn_lstm(net *n, name layer, int index, const tensor *x);

/* A bidirectional LSTM of one layer. */
const tensor *nn_two_way_lstm(net *n, name layer, const tensor *x);

const tensor *nn_depthwise(net *n, name layer, const tensor *x, int dilation);

/* A transposed depthwise convolution with a stride of 2, which gives twice the rows. */
const tensor *nn_depthwise_doubling(net *n, name layer, const tensor *x);

const tensor *nn_layer_norm(net *n, name gain, name bias, const tensor *x, float epsilon);

/* LayerNorm(x) * scale + shift, where the norm has no weights of its own. */
const tensor *nn_adaptive_norm(net *n, const tensor *x, const tensor *scale, const tensor *shift,
                               float epsilon);

/* Rows of a table [entries][channels], times `scale`. */
const tensor *nn_embed(net *n, name table, const tensor *ids, float scale, int *entries);

#endif
