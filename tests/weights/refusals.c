/* Wrong, damaged and oversized files give a message that names the path, the cause and a remedy. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/onnx_writer.h"
#include "weights/files.h"

static const float six[] = { 1, 2, 3, 4, 5, 6 };
static const onnx_tensor sound = { "w", ONNX_FLOAT, 3, { 1, 2, 3 }, .data = six, .size = 24 };
static const char *model_path;

/* Opens a file, and reads what a model might ask for, so that sanitizers see any bad extent. */
static utter_status try_path(const char *path)
{
    weight_file *file = (weight_file *)&file;
    const utter_status status = weights_open(path, &file);
    if (status != UTTER_OK) {
        require(!file && strstr(utter_last_error(), path) && strstr(utter_last_error(), "; "));
        return status;
    }
    static const char *const names[] = { "w", "packed", "copy", "constant", "a.weight" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const weight *w = weights_find(file, names[i]);
        if (!w || w->type == WEIGHT_OTHER) continue;
        float values[256];
        require(w->count <= COUNT_OF(values));
        const utter_status read = weights_read(file, w, values);
        require(read == UTTER_OK || strstr(utter_last_error(), "NaN"));
    }
    weights_close(file);
    return UTTER_OK;
}

/* A new file each time: file systems flush one that is written over. */
static utter_status try_bytes(const void *bytes, size_t size)
{
    remove(model_path);
    write_file(model_path, bytes, size);
    return try_path(model_path);
}

static utter_status try_text(const char *text)
{
    return try_bytes(text, strlen(text));
}

static utter_status try_graph(buffer *graph)
{
    onnx_save(model_path, graph);
    return try_path(model_path);
}

/* Frees the tensor's extra fields. */
static utter_status try_tensor(onnx_tensor tensor)
{
    buffer graph = { 0 };
    onnx_add_tensor(&graph, &tensor);
    buffer_free(&tensor.extra);
    return try_graph(&graph);
}

static utter_status try_node(onnx_node node)
{
    buffer graph = { 0 };
    onnx_add_tensor(&graph, &sound);
    onnx_add_node(&graph, &node);
    return try_graph(&graph);
}

/* Has every field that the reader knows in a sound file. */
static buffer small_model(void)
{
    onnx_tensor packed = sound;
    packed.name = "packed";
    packed.packed_dims = packed.float_data = true;
    buffer graph = { 0 };
    onnx_add_node(&graph, &(onnx_node){ "Identity", .output = "copy", .inputs = { "w" } });
    onnx_add_node(&graph, &(onnx_node){ "Constant", .output = "constant", .value = &sound });
    onnx_add_node(&graph, &(onnx_node){ "Conv", "/a/Conv", "y", { "x", "copy" }, 2, 3, NULL });
    onnx_add_node(&graph, &(onnx_node){ "Conv", .inputs = { "y", "packed", "b.bias" } });
    onnx_add_tensor(&graph, &sound);
    onnx_add_tensor(&graph, &packed);
    assert_ok(try_graph(&graph));
    return read_file(model_path);
}

static void things_that_are_not_models_are_named(void **state)
{
    (void)state;
    assert_fails(try_text(""), UTTER_EFORMAT, "empty");
    assert_fails(try_text("{\"audio\": {}}"), UTTER_EFORMAT, "JSON");
    assert_fails(try_text("\xEF\xBB\xBF\r\n {}"), UTTER_EFORMAT, "JSON");
    assert_fails(try_text("\n<!DOCTYPE html>"), UTTER_EFORMAT, "web page");
    assert_fails(try_text("version https://git-lfs.github.com/spec/v1\n"), UTTER_EFORMAT, "LFS");
    assert_fails(try_text("RIFF"), UTTER_EFORMAT, "not an ONNX model");
    assert_fails(try_bytes("\0\0\0", 3), UTTER_EFORMAT, "not an ONNX model");
    assert_fails(try_path(scratch_path("absent")), UTTER_ENOTFOUND, "no such file");
    assert_fails(try_path(scratch_path(".")), UTTER_EFORMAT, "folder");
    assert_fails(try_path(scratch_path("%0300d", 0)), UTTER_EIO, "cannot read");

    const char *fifo = scratch_path("fifo");
    require(mkfifo(fifo, 0600) == 0);
    assert_fails(try_path(fifo), UTTER_EFORMAT, "pipe");
}

static void a_cut_at_any_byte_is_called_a_cut(void **state)
{
    (void)state;
    buffer model = small_model();
    for (size_t size = 1; size < model.size; size++)
        assert_fails(try_bytes(model.data, size), UTTER_EFORMAT, "cut off; download it again");
    buffer_free(&model);
}

static void broken_framing_is_called_damage(void **state)
{
    (void)state;
    static const char *const models[] = {
        "\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x02", /* a number of 65 bits */
        "\x08\x08\x0B",                                 /* a group */
        "\x08\x08\x02\x01\x01",                         /* field 0 */
        "\x08\x08\x3A\x02\x10\x01\x3A\x02\x10\x01",     /* two graphs */
    };
    for (size_t i = 0; i < COUNT_OF(models); i++)
        assert_fails(try_text(models[i]), UTTER_EFORMAT, "the model is malformed");

    static const char *const graphs[][2] = {
        { "\x2A\x7F", "the graph is malformed" },
        { "\x2A\x02\x4A\x7F", "a tensor is malformed" },
        { "\x2A\x03\x0A\x01\x80", "a shape is malformed" },
        { "\x0A\x02\x0A\x7F", "a node is malformed" },
        { "\x0A\x0A\x22\x04\x43onv\x2A\x02\x0A\x7F", "an attribute is malformed" },
    };
    for (size_t i = 0; i < COUNT_OF(graphs); i++) {
        buffer graph = { 0 };
        assert_ok(buffer_printf(&graph, "%s", graphs[i][0]));
        assert_fails(try_graph(&graph), UTTER_EFORMAT, graphs[i][1]);
    }
}

static void external_data_is_refused(void **state)
{
    (void)state;
    onnx_tensor flagged = sound, located = sound, inside = sound;
    put_number(&flagged.extra, 14, 1);
    put_bytes(&located.extra, 13, "", 0);
    put_number(&inside.extra, 14, 0);
    assert_fails(try_tensor(flagged), UTTER_EUNSUPPORTED, "\"w\" is external data");
    assert_fails(try_tensor(located), UTTER_EUNSUPPORTED, "\"w\" is external data");
    assert_ok(try_tensor(inside));
}

static void sizes_must_match_shapes(void **state)
{
    (void)state;
    onnx_tensor tensor = sound;
    tensor.size = 23;
    assert_fails(try_tensor(tensor), UTTER_EFORMAT, "23 bytes where its shape needs 24");
    tensor.type = ONNX_FLOAT16;
    assert_fails(try_tensor(tensor), UTTER_EFORMAT, "23 bytes where its shape needs 12");
    tensor.data = NULL;
    assert_fails(try_tensor(tensor), UTTER_EFORMAT, "has 0 bytes");

    /* The count, and then the size in bytes, wrap round to the zero bytes that are there. */
    tensor = (onnx_tensor){ "w", ONNX_FLOAT, 3, .dims = { 1 << 30, 1 << 30, 16 } };
    assert_fails(try_tensor(tensor), UTTER_EFORMAT, "impossible shape");
    tensor.dims[2] = 4;
    assert_fails(try_tensor(tensor), UTTER_EFORMAT, "impossible shape");
}

static void numbers_at_their_extremes_are_refused(void **state)
{
    (void)state;
    static const int64_t extremes[] = { -1,        INT64_MIN,       INT64_MAX,
                                        INT32_MAX, (1LL << 32) + 1, WEIGHT_MAX_STEP + 1 };
    for (size_t i = 0; i < COUNT_OF(extremes); i++) {
        const int64_t value = extremes[i];
        for (int form = 0; form < 6; form++) {
            onnx_tensor tensor = sound;
            tensor.packed_dims = form & 1;
            tensor.dims[form / 2] = value;
            assert_fails(try_tensor(tensor), UTTER_EFORMAT, "shape");
        }
        assert_fails(try_node((onnx_node){ "Conv", .stride = value }), UTTER_EFORMAT, "strides");
        assert_fails(try_node((onnx_node){ "Conv", .dilation = value }), UTTER_EFORMAT, "dilation");
        assert_ok(try_tensor((onnx_tensor){ "w", .type = value })); /* as WEIGHT_OTHER */
    }
    assert_ok(try_node((onnx_node){ "Conv", .stride = WEIGHT_MAX_STEP }));
    assert_fails(try_text("\x08\x08\x3A\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01"), UTTER_EFORMAT,
                 "cut off"); /* a graph of 2^64 - 1 bytes */
}

static void names_must_be_plain_and_distinct(void **state)
{
    (void)state;
    onnx_tensor tensor = sound;
    tensor.name = NULL;
    assert_fails(try_tensor(tensor), UTTER_EFORMAT, "no name");
    put_bytes(&tensor.extra, 8, "w\0x", 3);
    assert_fails(try_tensor(tensor), UTTER_EFORMAT, "zero byte");
    assert_fails(try_node((onnx_node){ "Constant", .output = "w", .value = &sound }), UTTER_EFORMAT,
                 "two tensors are named \"w\"");

    buffer graph = { 0 };
    onnx_add_tensor(&graph, &sound);
    onnx_add_tensor(&graph, &sound);
    assert_fails(try_graph(&graph), UTTER_EFORMAT, "two tensors are named \"w\"");

    onnx_add_tensor(&graph, &sound);
    onnx_add_node(&graph, &(onnx_node){ "Constant", .output = "v", .value = &sound });
    onnx_add_node(&graph, &(onnx_node){ "Conv", .inputs = { "x", "w", "a.bias" } });
    onnx_add_node(&graph, &(onnx_node){ "Conv", .inputs = { "x", "v", "a.bias" } });
    assert_fails(try_graph(&graph), UTTER_EFORMAT, "two tensors are named \"a.weight\"");
}

static utter_status try_rank(int rank)
{
    return try_tensor(
        (onnx_tensor){ "w", ONNX_FLOAT, rank, { 1, 1, 1, 1, 1, 1, 1, 1, 1 }, six, .size = 4 });
}

/* As a bias, so that the weight's restored name would be longer still. */
static utter_status try_name_length(int length)
{
    char name[2 * WEIGHT_MAX_NAME];
    snprintf(name, sizeof name, "%0*d.bias", length - 5, 0);
    return try_node((onnx_node){ "Conv", .inputs = { "x", "w", name } });
}

static utter_status try_tensor_count(int count)
{
    buffer graph = { 0 };
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        onnx_add_tensor(&graph, &(onnx_tensor){ name, ONNX_FLOAT, .data = six, .size = 4 });
    }
    return try_graph(&graph);
}

static utter_status try_node_count(int count)
{
    buffer graph = { 0 };
    for (int i = 0; i < count; i++)
        put_bytes(&graph, 1, "", 0);
    return try_graph(&graph);
}

static void limits_are_exact(void **state)
{
    (void)state;
    check_limit(try_rank, 8, "over 8 axes");
    check_limit(try_name_length, 256, "over 256 bytes");
    check_limit(try_tensor_count, 65536, "over 65536 tensors");
    check_limit(try_node_count, 262144, "over 262144 nodes");
}

int main(void)
{
    model_path = scratch_path("voix été.onnx");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(things_that_are_not_models_are_named),
        cmocka_unit_test(a_cut_at_any_byte_is_called_a_cut),
        cmocka_unit_test(broken_framing_is_called_damage),
        cmocka_unit_test(external_data_is_refused),
        cmocka_unit_test(sizes_must_match_shapes),
        cmocka_unit_test(numbers_at_their_extremes_are_refused),
        cmocka_unit_test(names_must_be_plain_and_distinct),
        cmocka_unit_test(limits_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
