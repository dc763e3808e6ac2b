/* Writes ONNX files, sound or not. Every function appends to a buffer, which starts zeroed. */
#ifndef UTTER_TESTS_ONNX_WRITER_H
#define UTTER_TESTS_ONNX_WRITER_H

#include "base/buffer.h"

enum { ONNX_FLOAT = 1, ONNX_INT64 = 7, ONNX_FLOAT16 = 10, ONNX_BFLOAT16 = 16 };

typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    const char *name;
    int64_t type;
    int rank;
    int64_t dims[9];
    const void *data;
    size_t size;      /* in bytes */
    bool packed_dims; /* in one field, not one each */
    bool float_data;  /* in that field, not in raw_data */
    buffer extra;     /* more fields, already encoded */
} onnx_tensor;

typedef struct {
    const char *op, *name, *output;
    const char *inputs[4];    /* up to the first NULL */
    int64_t stride, dilation; /* 0 leaves the attribute out */
    const onnx_tensor *value; /* of a Constant */
} onnx_node;

void put_number(buffer *message, int field, int64_t value);
void put_bytes(buffer *message, int field, const void *bytes, size_t size);

void onnx_add_tensor(buffer *graph, const onnx_tensor *tensor);
void onnx_add_node(buffer *graph, const onnx_node *node);

/* Writes a model around the graph, and empties the graph. */
void onnx_save(const char *path, buffer *graph);

#endif
