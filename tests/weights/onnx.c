/* Sound ONNX files: encodings, values, restored names, nodes and memory. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/onnx_writer.h"
#include "weights/files.h"

static const float six[] = { 1, -2, 0.5f, 3e38f, -1e-40f, 0 };

static weight_file *open_graph(buffer *graph)
{
    const char *path = scratch_path("model.onnx");
    onnx_save(path, graph);
    weight_file *file;
    assert_ok(weights_open(path, &file));
    assert_string_equal(weights_path(file), path);
    return file;
}

static weight_file *open_vector(int type, const void *data, size_t count)
{
    const size_t size = count * (type == ONNX_FLOAT ? 4 : 2);
    buffer graph = { 0 };
    onnx_add_tensor(&graph,
                    &(onnx_tensor){ "v", type, 1, { (int64_t)count }, .data = data, .size = size });
    return open_graph(&graph);
}

static utter_status read_vector(int type, const void *data, size_t count, float *values)
{
    weight_file *file = open_vector(type, data, count);
    const utter_status status = weights_read(file, must_find(file, "v"), values);
    weights_close(file);
    return status;
}

/* A [1, 1, 1] tensor, known by its value. */
static void add_marked(buffer *graph, const char *name, float mark)
{
    onnx_add_tensor(graph,
                    &(onnx_tensor){ name, ONNX_FLOAT, 3, { 1, 1, 1 }, .data = &mark, .size = 4 });
}

static void assert_marked(const weight_file *file, const char *name, float mark, int stride,
                          int dilation)
{
    const weight *w = must_find(file, name);
    float value;
    require(w->count == 1);
    assert_ok(weights_read(file, w, &value));
    assert_true(value == mark);
    assert_string_equal(w->name, name);
    assert_int_equal(w->stride, stride);
    assert_int_equal(w->dilation, dilation);
}

static void every_encoding_and_alignment_reads_the_same(void **state)
{
    (void)state;
    for (int form = 0; form < 16; form++) {
        const char *name = &"name"[form >> 2]; /* Its length shifts the data. */
        onnx_tensor tensor = { name, ONNX_FLOAT, 2, { 2, 3 }, .data = six, .size = sizeof six };
        tensor.packed_dims = form & 1;
        tensor.float_data = form & 2;
        buffer graph = { 0 };
        onnx_add_tensor(&graph, &tensor);
        weight_file *file = open_graph(&graph);

        const weight *w = must_find(file, name);
        require(w->type == WEIGHT_F32 && w->rank == 2 && w->count == 6);
        require(w->shape[0] == 2 && w->shape[1] == 3);
        float values[6];
        assert_ok(weights_read(file, w, values));
        assert_memory_equal(values, six, sizeof six);
        assert_null(weights_find(file, "other"));
        weights_close(file);
    }
}

static void scalars_and_empty_tensors_have_counts(void **state)
{
    (void)state;
    buffer graph = { 0 };
    onnx_add_tensor(&graph, &(onnx_tensor){ "scalar", ONNX_FLOAT, .data = six, .size = 4 });
    onnx_add_tensor(&graph, &(onnx_tensor){ "empty", ONNX_FLOAT, 2, .dims = { 3, 0 } });
    weight_file *file = open_graph(&graph);
    assert_marked(file, "scalar", 1, 0, 0);
    assert_int_equal(must_find(file, "empty")->count, 0);
    assert_ok(weights_read(file, must_find(file, "empty"), NULL));
    weights_close(file);
}

/* Every finite value of a 16-bit type, against the definition in IEEE 754. */
static void check_16_bits(int type, int fraction_bits)
{
    const int top = (1 << (15 - fraction_bits)) - 1, one = 1 << fraction_bits;
    static uint16_t stored[65536];
    static float want[65536], got[65536];
    size_t count = 0;
    for (int bits = 0; bits < 65536; bits++) {
        const int exponent = (bits & 0x7FFF) >> fraction_bits, fraction = bits % one;
        if (exponent == top) continue;
        const double size =
            ldexp(fraction + (exponent ? one : 0), MAX(exponent, 1) - top / 2 - fraction_bits);
        want[count] = (float)(bits >> 15 ? -size : size);
        stored[count++] = (uint16_t)bits;
    }
    assert_ok(read_vector(type, stored, count, got));
    assert_memory_equal(got, want, count * sizeof *got);
}

static void all_16_bit_values_convert_exactly(void **state)
{
    (void)state;
    check_16_bits(ONNX_FLOAT16, 10);
    check_16_bits(ONNX_BFLOAT16, 7);
}

static void nan_and_infinity_are_refused_at_any_place(void **state)
{
    (void)state;
    enum { COUNT = 21 };
    static const struct {
        int type;
        uint32_t bits;
    } cases[] = {
        { ONNX_FLOAT, 0x7F800000 }, { ONNX_FLOAT, 0xFFC00001 }, { ONNX_FLOAT16, 0xFC00 },
        { ONNX_FLOAT16, 0x7FFF },   { ONNX_BFLOAT16, 0x7F80 },  { ONNX_BFLOAT16, 0xFFC1 },
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        const size_t width = cases[c].type == ONNX_FLOAT ? 4 : 2;
        for (size_t i = 0; i < COUNT; i++) {
            uint8_t stored[COUNT * 4] = { 0 };
            float values[COUNT];
            memcpy(stored + i * width, &cases[c].bits, width);
            assert_fails(read_vector(cases[c].type, stored, COUNT, values), UTTER_EFORMAT,
                         "model.onnx: tensor \"v\" holds NaN or infinity");
        }
    }
}

static void other_storage_has_a_shape_but_no_values(void **state)
{
    (void)state;
    onnx_tensor tensors[] = {
        { "integers", ONNX_INT64, 1, { 2 }, .data = six, .size = 16 },
        { "varints", ONNX_FLOAT16, 1, .dims = { 2 } },
        { "two runs", ONNX_FLOAT, 1, { 2 }, .data = six, .size = 4, .float_data = true },
    };
    put_bytes(&tensors[1].extra, 5, "\1\2", 2);
    put_bytes(&tensors[2].extra, 4, six, 4);
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        buffer graph = { 0 };
        onnx_add_tensor(&graph, &tensors[i]);
        buffer_free(&tensors[i].extra);
        weight_file *file = open_graph(&graph);
        const weight *w = must_find(file, tensors[i].name);
        require(w->type == WEIGHT_OTHER && w->count == 2);
        float values[2];
        assert_fails(weights_read(file, w, values), UTTER_EUNSUPPORTED, tensors[i].name);
        weights_close(file);
    }
}

static void convolutions_get_their_names_back(void **state)
{
    (void)state;
    static const onnx_node nodes[] = {
        { "Conv", "/wrong/Conv", "a", { "x", "w1", "flows.6.in.bias" }, .dilation = 3 },
        { "ConvTranspose", "/dec/ups.0/ConvTranspose", "b", { "x", "w2", "b2" }, .stride = 8 },
        { "Conv", "/dec/conv_post/Conv", "c", .inputs = { "x", "w3" } },
        { "Conv", "/dec/conv_post/Conv_1", "d", .inputs = { "x", "w3" } },
        { "Conv", "Conv_7", "e", { "x", "kept.weight", "kept.bias" }, .stride = 2, .dilation = 5 },
        { "Conv", "Conv_8", "f", .inputs = { "x", "w5", "kept.bias" } },
        { "Conv", "/computed/Conv", "g", .inputs = { "x", "a" } },
        { "Conv", "/Conv", "h", .inputs = { "x", "w5" } },
    };
    static const char *const stored[] = { "w1", "w2", "w3", "kept.weight", "w5" };
    buffer graph = { 0 };
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        onnx_add_node(&graph, &nodes[i]);
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        add_marked(&graph, stored[i], (float)i + 1);

    weight_file *file = open_graph(&graph);
    assert_marked(file, "flows.6.in.weight", 1, 1, 3);
    assert_marked(file, "w1", 1, 1, 3);
    assert_marked(file, "dec.ups.0.weight", 2, 8, 1);
    assert_marked(file, "dec.conv_post.weight", 3, 1, 1);
    assert_marked(file, "kept.weight", 4, 2, 5);
    assert_null(weights_find(file, "wrong.weight"));
    assert_null(weights_find(file, "computed.weight"));
    assert_null(weights_find(file, "weight"));
    weights_close(file);
}

static void identities_and_constants_are_tensors(void **state)
{
    (void)state;
    const onnx_tensor value = { NULL, ONNX_FLOAT, .data = &six[1], .size = 4 };
    const onnx_node nodes[] = {
        { "Identity", .output = "copy", .inputs = { "first" } },
        { "Identity", .output = "computed", .inputs = { "x" } },
        { "Constant", .output = "constant", .value = &value },
        { "Conv", .inputs = { "x", "first", "one.bias" }, .dilation = 2 },
        { "Conv", .inputs = { "x", "copy", "two.bias" }, .dilation = 6 },
    };
    buffer graph = { 0 };
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        onnx_add_node(&graph, &nodes[i]);
    add_marked(&graph, "first", 7);

    weight_file *file = open_graph(&graph);
    assert_marked(file, "one.weight", 7, 1, 2);
    assert_marked(file, "two.weight", 7, 1, 6);
    assert_marked(file, "constant", -2, 0, 0);
    assert_null(weights_find(file, "computed"));
    weights_close(file);
}

static void linear_layers_and_lstms_get_pytorch_s_layout(void **state)
{
    (void)state;
    static const float ramp[16] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
    const onnx_tensor tensors[] = {
        { "onnx::MatMul_1", ONNX_FLOAT, 2, { 2, 3 }, .data = ramp, .size = 24 },
        { "onnx::LSTM_2", ONNX_FLOAT, 3, { 2, 4, 2 }, .data = ramp, .size = 64 },
        { "onnx::LSTM_3", ONNX_FLOAT, 3, { 2, 4, 1 }, .data = ramp, .size = 32 },
        { "onnx::LSTM_4", ONNX_FLOAT, 2, { 2, 8 }, .data = ramp, .size = 64 },
    };
    const onnx_node nodes[] = {
        { "MatMul", "/a/fc/MatMul", "1", .inputs = { "x", "onnx::MatMul_1" } },
        { "MatMul", "/a/fc_1/MatMul", "2", .inputs = { "x", "onnx::MatMul_1" } },
        { "LSTM", "/odd/LSTM", "3",
          .inputs = { "x", "onnx::LSTM_3", "onnx::LSTM_2", "onnx::LSTM_4" } },
        { "LSTM", "/rnn/LSTM", "4",
          .inputs = { "x", "onnx::LSTM_2", "onnx::LSTM_3", "onnx::LSTM_4" } },
    };
    buffer graph = { 0 };
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        onnx_add_tensor(&graph, &tensors[i]);
        onnx_add_node(&graph, &nodes[i]);
    }
    weight_file *file = open_graph(&graph);
    assert_ok(weights_rename(file, "a.", "b.c."));
    assert_values(file, "b.c.fc.weight", (float[]){ 0, 3, 1, 4, 2, 5 }, 6);
    assert_values(file, "a.fc_1.weight", (float[]){ 0, 3, 1, 4, 2, 5 }, 6);
    assert_null(weights_find(file, "odd.weight_ih_l0"));
    assert_values(file, "rnn.weight_ih_l0", (float[]){ 0, 1, 4, 5, 6, 7, 2, 3 }, 8);
    assert_values(file, "rnn.weight_hh_l0_reverse", (float[]){ 4, 6, 7, 5 }, 4);
    assert_values(file, "rnn.bias_hh_l0", (float[]){ 4, 6, 7, 5 }, 4);
    assert_values(file, "rnn.bias_ih_l0_reverse", (float[]){ 8, 10, 11, 9 }, 4);

    /* Opening copies nothing, and any run of rows can be read. */
    const weight *linear = weights_find(file, "a.fc.weight");
    const weight *gates = weights_find(file, "rnn.weight_ih_l0");
    require(linear->data.file && gates->data.file);
    float rows[4];
    assert_ok(weights_read_rows(file, linear, 1, 2, rows));
    assert_memory_equal(rows, ((float[]){ 1, 4, 2, 5 }), sizeof rows);
    assert_ok(weights_read_rows(file, gates, 2, 2, rows));
    assert_memory_equal(rows, ((float[]){ 6, 7, 2, 3 }), sizeof rows);
    weights_close(file);
}

static void nodes_are_found_by_op_and_name(void **state)
{
    (void)state;
    buffer graph = { 0 };
    onnx_add_node(&graph, &(onnx_node){ "Shape", .output = "1", .inputs = { "input" } });
    onnx_add_node(&graph, &(onnx_node){ "Gather", .output = "2", .inputs = { "table", "input" } });
    onnx_add_node(&graph, &(onnx_node){ "Slice", .output = "3", .inputs = { "a", "b", "c", "d" } });
    weight_file *file = open_graph(&graph);

    const weight_node *gather = weights_consumer(file, "Gather", "input");
    require(gather);
    assert_string_equal(gather->inputs[0], "table");
    assert_string_equal(gather->inputs[2], "");
    assert_ptr_equal(weights_producer(file, "Gather", "2"), gather);
    assert_non_null(weights_consumer(file, "Slice", "c"));
    assert_null(weights_producer(file, "Gather", "1"));
    assert_null(weights_consumer(file, "Gather", "2"));
    assert_null(weights_consumer(file, "Gather", ""));
    weights_close(file);
}

static void a_large_tensor_is_read_whole(void **state)
{
    (void)state;
    enum { COUNT = (2 << 20) + 5 };
    static float stored[COUNT], values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        stored[i] = (float)i;
    weight_file *file = open_vector(ONNX_FLOAT, stored, COUNT);
    const weight *w = must_find(file, "v");
    for (int pass = 0; pass < 2; pass++) {
        memset(values, 0, sizeof values);
        assert_ok(weights_read(file, w, values));
        assert_memory_equal(values, stored, sizeof stored);
    }
    weights_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoding_and_alignment_reads_the_same),
        cmocka_unit_test(scalars_and_empty_tensors_have_counts),
        cmocka_unit_test(all_16_bit_values_convert_exactly),
        cmocka_unit_test(nan_and_infinity_are_refused_at_any_place),
        cmocka_unit_test(other_storage_has_a_shape_but_no_values),
        cmocka_unit_test(convolutions_get_their_names_back),
        cmocka_unit_test(identities_and_constants_are_tensors),
        cmocka_unit_test(linear_layers_and_lstms_get_pytorch_s_layout),
        cmocka_unit_test(nodes_are_found_by_op_and_name),
        cmocka_unit_test(a_large_tensor_is_read_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
