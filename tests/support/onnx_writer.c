/* Field numbers are those of onnx.proto. */
#include "support/onnx_writer.h"

#include <string.h>

#include "support/support.h"

static void put_varint(buffer *message, uint64_t value)
{
    do {
        const uint8_t byte = (value & 0x7F) | (value > 0x7F ? 0x80 : 0);
        assert_ok(buffer_append(message, &byte, 1));
        value >>= 7;
    } while (value);
}

void put_number(buffer *message, int field, int64_t value)
{
    put_varint(message, (uint64_t)field << 3);
    put_varint(message, (uint64_t)value);
}

void put_bytes(buffer *message, int field, const void *bytes, size_t size)
{
    put_varint(message, (uint64_t)field << 3 | 2);
    put_varint(message, size);
    assert_ok(buffer_append(message, bytes, size));
}

static void put_text(buffer *message, int field, const char *text)
{
    if (text) put_bytes(message, field, text, strlen(text));
}

/* Frees `inner`. */
static void put_message(buffer *message, int field, buffer *inner)
{
    put_bytes(message, field, inner->data, inner->size);
    buffer_free(inner);
}

static void put_tensor(buffer *message, int field, const onnx_tensor *tensor)
{
    buffer fields = { 0 }, packed = { 0 };
    for (int i = 0; i < tensor->rank; i++) {
        if (tensor->packed_dims)
            put_varint(&packed, (uint64_t)tensor->dims[i]);
        else
            put_number(&fields, 1, tensor->dims[i]);
    }
    if (tensor->packed_dims) put_message(&fields, 1, &packed);
    put_number(&fields, 2, tensor->type);
    put_text(&fields, 8, tensor->name);
    if (tensor->data) put_bytes(&fields, tensor->float_data ? 4 : 9, tensor->data, tensor->size);
    assert_ok(buffer_append(&fields, tensor->extra.data, tensor->extra.size));
    put_message(message, field, &fields);
}

void onnx_add_tensor(buffer *graph, const onnx_tensor *tensor)
{
    put_tensor(graph, 5, tensor);
}

static void put_ints_attribute(buffer *node, const char *name, int64_t value)
{
    buffer fields = { 0 };
    put_text(&fields, 1, name);
    put_number(&fields, 8, value);
    put_number(&fields, 20, 7); /* type INTS */
    put_message(node, 5, &fields);
}

static void put_value_attribute(buffer *node, const onnx_tensor *value)
{
    buffer fields = { 0 };
    put_text(&fields, 1, "value");
    put_tensor(&fields, 5, value);
    put_number(&fields, 20, 4); /* type TENSOR */
    put_message(node, 5, &fields);
}

void onnx_add_node(buffer *graph, const onnx_node *node)
{
    buffer fields = { 0 };
    for (size_t i = 0; i < COUNT_OF(node->inputs) && node->inputs[i]; i++)
        put_text(&fields, 1, node->inputs[i]);
    put_text(&fields, 2, node->output);
    put_text(&fields, 3, node->name);
    put_text(&fields, 4, node->op);
    if (node->dilation) put_ints_attribute(&fields, "dilations", node->dilation);
    if (node->stride) put_ints_attribute(&fields, "strides", node->stride);
    if (node->value) put_value_attribute(&fields, node->value);
    put_message(graph, 1, &fields);
}

void onnx_save(const char *path, buffer *graph)
{
    buffer model = { 0 }, opset = { 0 };
    put_number(&model, 1, 8); /* IR version */
    put_message(&model, 7, graph);
    put_number(&opset, 2, 15);
    put_message(&model, 8, &opset);
    write_file(path, model.data, model.size);
    buffer_free(&model);
}
