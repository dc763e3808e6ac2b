/* A model file of any format, seen as tensors by name. */
#ifndef UTTER_WEIGHTS_WEIGHTS_H
#define UTTER_WEIGHTS_WEIGHTS_H

#include "weights/cursor.h"

enum {
    WEIGHT_MAX_RANK = 8,
    WEIGHT_MAX_NAME = 256, /* bytes */
    WEIGHT_MAX_TENSORS = 65536,
    WEIGHT_MAX_NODES = 262144,
    WEIGHT_MAX_STEP = 65536,          /* of a stride or dilation */
    WEIGHT_MAX_HEADER = 100000000,    /* bytes of a header, index or pickle */
    WEIGHT_MAX_KEYS = 65536,          /* of GGUF metadata */
    WEIGHT_MAX_JSON_VALUES = 1 << 20, /* A tensor has at most 14. */
    WEIGHT_MAX_NESTING = 64,
    WEIGHT_MAX_SHARDS = 1024,
    WEIGHT_MAX_PICKLE_STEPS = 4000000,
    WEIGHT_MAX_PICKLE_STACK = 65536,
    /* Copies of compressed and strided tensors may take this many times the file's size, plus the
     * spare bytes. */
    WEIGHT_MAX_GROWTH = 4,
    WEIGHT_SPARE_BYTES = 64 << 20,
};

/* The quantised types are GGUF's blocks, which run along the last axis and divide it. */
typedef enum {
    WEIGHT_OTHER,
    WEIGHT_F32,
    WEIGHT_F16,
    WEIGHT_BF16,
    WEIGHT_Q8_0, /* an f16 scale and 32 int8 */
    WEIGHT_Q4_0, /* an f16 scale and 16 bytes; byte i holds values i (low) and i + 16, plus 8 */
    WEIGHT_Q4_1,
    WEIGHT_Q5_0,
    WEIGHT_Q5_1,
    WEIGHT_Q2_K,
    WEIGHT_Q3_K,
    WEIGHT_Q4_K,
    WEIGHT_Q5_K,
    WEIGHT_Q6_K,
} weight_type;

/* How an ONNX file's order of values differs from the shape's. Reading values undoes that. */
typedef enum {
    WEIGHT_IN_ORDER,
    WEIGHT_TRANSPOSED, /* a matrix, column by column */
    WEIGHT_ONNX_GATES, /* an LSTM's quarters as i, o, f, g, where PyTorch has i, f, g, o */
} weight_order;

typedef struct {
    const char *name;
    weight_type type; /* WEIGHT_OTHER has a shape but cannot be read */
    int rank;
    int64_t shape[WEIGHT_MAX_RANK]; /* row-major; each 0 to INT32_MAX */
    size_t count;                   /* product of the shape, checked against the data's size */
    cursor data;                    /* little-endian; mostly still in the file */
    int stride, dilation;           /* of a 1-D convolution's weight; 0 if the file does not say */
    const char *stored_as;          /* what a WEIGHT_OTHER is, such as "IQ4_NL"; may be NULL */
    weight_order order;
} weight;

typedef struct weight_file weight_file;

/* Opens and checks an ONNX, safetensors, GGUF, PyTorch or GGML file, or every shard that a
 * *.index.json lists. Every message names the path. On failure *out is NULL. Threads may share an
 * open file. Tensors stay in the file, and reading them fails once it has been written to. */
utter_status weights_open(const char *path, weight_file **out);
void weights_close(weight_file *file); /* Accepts NULL. */

/* Appends the distinct files that an index lists, each ended by a zero byte. They are plain names,
 * which weights_open() looks for in the folder of `index_path` as it is spelled. */
utter_status weights_shard_names(const char *index_path, buffer *names);

const char *weights_path(const weight_file *file);

/* NULL if there is no such tensor. In an ONNX file convolutions, linear layers and LSTMs have their
 * PyTorch names and layouts, and the output of a Constant, or of an Identity of a tensor, is a
 * tensor too. In a PyTorch file, dots join the keys and list positions that lead to a tensor, as in
 * "model.0.bias", and a tensor that was saved by itself is "tensor". */
const weight *weights_find(const weight_file *file, const char *name);

/* Tensors whose names start with `from` also answer to the name with `to` in its place. Earlier
 * results of weights_find() become invalid. */
utter_status weights_rename(weight_file *file, const char *from, const char *to);

/* Copies w->count values as f32 and refuses NaN and infinity. */
utter_status weights_read(const weight_file *file, const weight *w, float *values);

/* As weights_read(), for `count` rows from `first` along axis 0. Each call costs system calls, so
 * ask for many rows at once. For a transposed tensor each call reads all of the data. */
utter_status weights_read_rows(const weight_file *file, const weight *w, int64_t first,
                               int64_t count, float *values);

/* Copies rows as they are stored, each of weight_row_bytes(). */
utter_status weights_read_stored(const weight_file *file, const weight *w, int64_t first,
                                 int64_t count, void *stored);

/* The stored size of one step along axis 0; 0 for WEIGHT_OTHER. */
size_t weight_row_bytes(const weight *w);

/* Columns are read from a copy of the whole tensor, which weights_append_stored() makes.
 * weights_read_columns() sees an F32, F16 or BF16 tensor as [w->count / columns][columns], and
 * gives one column after another. */
utter_status weights_append_stored(const weight_file *file, const weight *w, buffer *stored);
utter_status weights_read_columns(const weight_file *file, const weight *w, const void *stored,
                                  size_t columns, size_t first, size_t count, float *values);

/* The files of ggml's programs may leave out axes of size 1. */
bool weights_drop_axes(const weight_file *file);

/* GGUF has metadata, safetensors may have strings, and a PyTorch file integers, which are named as
 * its tensors are. In other files every key is absent. */
bool weights_is_gguf(const weight_file *file);

/* Reads any integer, float or bool, which may be NaN. For a missing key, returns false and leaves
 * *value alone. */
bool weights_number(const weight_file *file, const char *key, double *value);

/* NULL for a missing key. The string lasts as long as the file. */
const char *weights_string(const weight_file *file, const char *key);

/* The length is 0 if there is no such array. The three readers fill that many items, and fail if
 * the array is absent or holds another type. Strings last as long as the file. */
size_t weights_array_length(const weight_file *file, const char *key);
utter_status weights_strings(const weight_file *file, const char *key, byte_string *items);
utter_status weights_integers(const weight_file *file, const char *key, int32_t *items);
utter_status weights_floats(const weight_file *file, const char *key, float *items);

/* A node of an ONNX graph. Nodes are never run: they lead to tensors whose names the exporter lost.
 * Inputs and outputs are names, which weights_find() may know. */
typedef struct {
    const char *op;        /* such as "Gather" */
    const char *inputs[4]; /* the first four; "" where there are fewer */
    const char *output;    /* the first */
} weight_node;

/* The first `op` node that reads, or that writes, `name`; or NULL. Each call scans the nodes. */
const weight_node *weights_consumer(const weight_file *file, const char *op, const char *name);
const weight_node *weights_producer(const weight_file *file, const char *op, const char *name);

#endif
