/* ONNX files, with the layers whose names and layouts are restored. An input that does not start as
 * a model is taken for a graph and put in one, so that it can grow and shrink. */
#include "fuzz/tables.h"
#include "support/onnx_writer.h"
#include "weights/formats.h"

const int FUZZ_ROUNDS = 20000;

static buffer model_of(byte_string graph)
{
    buffer model = { 0 };
    put_number(&model, 1, 8);
    put_bytes(&model, 7, graph.data, graph.size);
    put_bytes(&model, 8, "", 0);
    return model;
}

static void seed_graph(int type)
{
    static const float data[16] = { 1, 2, 3, 4, 5, 6, 7, 8 };
    const size_t size = type == ONNX_FLOAT ? 4 : 2;
    const onnx_tensor tensors[] = {
        { "onnx::MatMul_1", type, 2, { 2, 3 }, data, .size = 6 * size },
        { "onnx::LSTM_2", type, 3, { 2, 4, 2 }, data, .size = 16 * size },
        { "onnx::LSTM_3", type, 3, { 2, 4, 1 }, data, 8 * size, .packed_dims = true },
        { "onnx::LSTM_4", type, 2, { 2, 8 }, data, .size = 16 * size },
        { "onnx::Conv_5", type, 3, { 1, 2, 3 }, data, .size = 6 * size },
        { "up.0.bias", ONNX_FLOAT, 1, { 1 }, data, 4, .float_data = true },
        { "shape", ONNX_INT64, 1, { 2 }, data, .size = 16 },
    };
    const onnx_node nodes[] = {
        { "MatMul", "/a/fc/MatMul", "1", .inputs = { "x", "onnx::MatMul_1" } },
        { "LSTM", "/rnn/LSTM", "2",
          .inputs = { "x", "onnx::LSTM_2", "onnx::LSTM_3", "onnx::LSTM_4" } },
        { "ConvTranspose", "Conv_3", "3", { "2", "onnx::Conv_5", "up.0.bias" }, .stride = 2 },
        { "Identity", .output = "onnx::Conv_6", .inputs = { "onnx::Conv_5" } },
        { "Conv", "/b/Conv", "4", { "3", "onnx::Conv_6" }, .dilation = 3 },
        { "Constant", .output = "5", .value = &tensors[0] },
    };
    buffer graph = { 0 };
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        onnx_add_tensor(&graph, &tensors[i]);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        onnx_add_node(&graph, &nodes[i]);
    buffer model = model_of((byte_string){ graph.data, graph.size });
    fuzz_seed((byte_string){ graph.data, graph.size });
    fuzz_seed((byte_string){ model.data, model.size });
    buffer_free(&graph);
    buffer_free(&model);
}

void fuzz_start(void)
{
    seed_graph(ONNX_FLOAT);
    seed_graph(ONNX_FLOAT16);
}

static utter_status read_and_rename(cursor file, weight_table *table)
{
    TRY(onnx_read(file, table));
    return table_alias_prefix(table, "a.", "decoder.a.");
}

bool fuzz_try(byte_string input)
{
    if (fuzz_starts_with(input, "\x08")) return fuzz_table(input, read_and_rename);
    buffer model = model_of(input);
    const bool taken = fuzz_table((byte_string){ model.data, model.size }, read_and_rename);
    buffer_free(&model);
    return taken;
}
