/* tests/reference/piper_tiny.py makes the manifests and describes their lines. */
#include "support/tiny_voice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/onnx_writer.h"
#include "support/support.h"

typedef struct {
    buffer graph;
    uint64_t random;
    char *line; /* the words not yet read */
} builder;

static const char *next_word(builder *b)
{
    require(b->line);
    return strsep(&b->line, " ");
}

static float next_number(builder *b)
{
    char *end;
    const float value = strtof(next_word(b), &end);
    require(*end == '\0');
    return value;
}

/* The rest of the line. */
static onnx_tensor next_shape(builder *b, const char *name)
{
    onnx_tensor tensor = { .name = name };
    while (b->line && tensor.rank < (int)COUNT_OF(tensor.dims))
        tensor.dims[tensor.rank++] = (int64_t)next_number(b);
    return tensor;
}

static void draw(builder *b, onnx_tensor tensor, float offset, float scale)
{
    size_t count = 1;
    for (int i = 0; i < tensor.rank; i++)
        count *= (size_t)tensor.dims[i];
    require(count > 0 && count < 1 << 20);
    float *values = malloc(count * sizeof *values);
    require(values);
    for (size_t i = 0; i < count; i++)
        values[i] = offset + scale * test_random_float(&b->random);

    tensor.type = ONNX_FLOAT;
    tensor.data = values;
    tensor.size = count * sizeof *values;
    onnx_add_tensor(&b->graph, &tensor);
    free(values);
}

static void add_tensor(builder *b)
{
    const char *name = next_word(b);
    const float offset = next_number(b), scale = next_number(b);
    draw(b, next_shape(b, name), offset, scale);
}

static void add_convolution(builder *b, const char *op)
{
    const char *layer = next_word(b), *stored = next_word(b);
    char weight_name[128], bias_name[128];
    snprintf(weight_name, sizeof weight_name, "%s.weight", layer);
    snprintf(bias_name, sizeof bias_name, "%s.bias", layer);
    if (strcmp(stored, "-") == 0) stored = weight_name;

    onnx_node node = { .op = op, .inputs = { "x", stored, bias_name }, .output = layer };
    node.stride = (int64_t)next_number(b);
    node.dilation = (int64_t)next_number(b);
    onnx_add_node(&b->graph, &node);

    const float scale = next_number(b), bias_scale = next_number(b);
    const onnx_tensor weight = next_shape(b, stored);
    const int64_t outputs = weight.dims[strcmp(op, "Conv") == 0 ? 0 : 1];
    draw(b, weight, 0, scale);
    draw(b, (onnx_tensor){ .name = bias_name, .rank = 1, .dims = { outputs } }, 0, bias_scale);
}

static void add_node(builder *b)
{
    onnx_node node = { .op = next_word(b) };
    node.name = next_word(b);
    node.output = next_word(b);
    for (size_t i = 0; b->line && i < COUNT_OF(node.inputs); i++)
        node.inputs[i] = next_word(b);
    onnx_add_node(&b->graph, &node);
}

static void add_line(builder *b)
{
    const char *kind = next_word(b);
    if (strcmp(kind, "seed") == 0)
        b->random = (uint64_t)next_number(b);
    else if (strcmp(kind, "tensor") == 0)
        add_tensor(b);
    else if (strcmp(kind, "node") == 0)
        add_node(b);
    else
        add_convolution(b, kind);
    require(!b->line);
}

static buffer read_fixture(const char *name, const char *extension)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/data/piper/%s.%s", TESTS_DIR, name, extension);
    return read_file(path);
}

buffer graph_of_manifest(buffer manifest)
{
    builder b = { 0 };
    for (char *rest = manifest.data; (b.line = strsep(&rest, "\r\n"));)
        if (*b.line) add_line(&b);
    buffer_free(&manifest);
    return b.graph;
}

buffer tiny_voice_graph(const char *name)
{
    return graph_of_manifest(read_fixture(name, "manifest"));
}

const char *tiny_voice(const char *name)
{
    const char *path = scratch_path("%s.onnx", name);
    if (access(path, F_OK) == 0) return path; /* A model may have it open. */

    buffer config = read_fixture(name, "onnx.json");
    write_file(scratch_path("%s.onnx.json", name), config.data, config.size);
    buffer_free(&config);

    buffer graph = tiny_voice_graph(name);
    onnx_save(path, &graph);
    return path;
}
