/* A model file of any format, seen as tensors by name. */
#ifndef UTTER_WEIGHTS_WEIGHTS_H
#define UTTER_WEIGHTS_WEIGHTS_H

#include "base/common.h"
#include "base/error.h"

enum {
    WEIGHT_MAX_RANK = 8,
    WEIGHT_MAX_NAME = 256, /* bytes */
    WEIGHT_MAX_TENSORS = 65536,
    WEIGHT_MAX_NODES = 262144,
    WEIGHT_MAX_STEP = 65536, /* of a stride or dilation */
};

typedef enum { WEIGHT_OTHER, WEIGHT_F32, WEIGHT_F16, WEIGHT_BF16 } weight_type;

typedef struct {
    const char *name;
    weight_type type; /* WEIGHT_OTHER has a shape but cannot be read */
    int rank;
    int64_t shape[WEIGHT_MAX_RANK]; /* row-major; each 0 to INT32_MAX */
    size_t count;                   /* product of the shape, checked against the data's size */
    const void *data;               /* little-endian, with no alignment */
    int stride, dilation;           /* of a 1-D convolution's weight; 0 if the file does not say */
} weight;

typedef struct weight_file weight_file;

/* Maps and checks a file. Every message names the path. On failure *out is NULL. */
utter_status weights_open(const char *path, weight_file **out);
void weights_close(weight_file *file); /* Accepts NULL. */

const char *weights_path(const weight_file *file);

/* NULL if there is no such tensor. In an ONNX file a convolution's weight also answers to its
 * PyTorch name, and the output of a Constant, or of an Identity of a tensor, is a tensor too. */
const weight *weights_find(const weight_file *file, const char *name);

/* Copies w->count values as f32 and refuses NaN and infinity. The file's pages are then given back,
 * so that loading never holds a model twice. */
utter_status weights_read(const weight_file *file, const weight *w, float *values);

/* A step of the computation, in formats that store one. It is never run: it leads to tensors whose
 * names the exporter lost. Inputs and outputs are names, which weights_find() may know. */
typedef struct {
    const char *op;        /* such as "Gather" */
    const char *inputs[3]; /* the first three; "" where there are fewer */
    const char *output;    /* the first */
} weight_node;

/* The first `op` node that reads, or that writes, `name`; or NULL. Each call scans the nodes. */
const weight_node *weights_consumer(const weight_file *file, const char *op, const char *name);
const weight_node *weights_producer(const weight_file *file, const char *op, const char *name);

#endif
