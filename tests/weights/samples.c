/* Files from the makers' own libraries give exactly the values that those libraries give. */
#include <string.h>

#include "support/reference.h"
#include "weights/files.h"

static void assert_stage(const weight_file *file, const char *stages, const char *name)
{
    const reference want = reference_stage("weights", stages, name);
    const weight *w = must_find(file, name);
    assert_int_equal(w->rank ? w->shape[0] : 1, want.rows);
    assert_values(file, name, want.values, want.count);
}

static void assert_unreadable(const weight_file *file, const char *name, const char *words)
{
    const weight *w = must_find(file, name);
    float value;
    assert_int_equal(w->type, WEIGHT_OTHER);
    assert_fails(weights_read(file, w, &value), UTTER_EUNSUPPORTED, words);
    assert_fails(weights_read_rows(file, w, 0, 1, &value), UTTER_EUNSUPPORTED, words);
}

static void one_checkpoint_reads_the_same_in_every_container(void **state)
{
    (void)state;
    static const char *const paths[] = {
        SAMPLE("plain.safetensors"),
        SAMPLE("plain.pth"),
        SAMPLE("protocol4.pth"),
        SAMPLE("deflated.pth"),
        SAMPLE("zip64.pth"),
        SAMPLE("model.safetensors.index.json"),
        SAMPLE("pytorch_model.bin.index.json"),
    };
    static const char *const names[] = { "f32", "f16", "bf16", "scalar", "empty" };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        weight_file *file = must_open(paths[i]);
        for (size_t j = 0; j < COUNT_OF(names); j++)
            assert_stage(file, "plain", names[j]);
        const weight *w = must_find(file, "f32");
        require(w->rank == 3 && w->shape[1] == 2 && w->shape[2] == 4);
        assert_int_equal(weight_row_bytes(w), 32);
        assert_int_equal(must_find(file, "scalar")->rank, 0);
        assert_int_equal(must_find(file, "bool")->count, 9);
        assert_unreadable(file, "bool", "\"bool\" is stored as BOOL");
        assert_unreadable(file, "byte", "stored as U8");
        assert_unreadable(file, "long", "stored as I64");
        require(!weights_is_gguf(file) && !weights_string(file, "absent"));
        if (i == 0) assert_string_equal(weights_string(file, "format"), "pt");
        weights_close(file);
    }
}

static void encodec_cpp_files_are_read_and_other_ggml_files_are_not(void **state)
{
    (void)state;
    static const char *const names[] = { "bias", "weight", "squeezed", "embed" };
    weight_file *file = must_open(SAMPLE("encodec.ggml"));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_stage(file, "encodec", names[i]);
    const weight *w = must_find(file, "weight");
    require(w->type == WEIGHT_F16 && w->rank == 3 && w->shape[2] == 7);
    require(must_find(file, "squeezed")->rank == 1);
    weights_close(file);

    static const struct {
        size_t at;
        utter_status status;
        const char *words;
    } changes[] = {
        { 4, UTTER_EFORMAT, "a GGML file, from before GGUF" },
        { 32, UTTER_EUNSUPPORTED, "not encodec.cpp's 24 kHz model" },
        { 48, UTTER_EFORMAT, "\"bias\" is neither F32 nor F16" },
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        buffer bytes = read_file(SAMPLE("encodec.ggml"));
        bytes.data[changes[i].at] = 2;
        assert_fails(try_contents(scratch_path("other.bin"), bytes.data, bytes.size),
                     changes[i].status, changes[i].words);
        buffer_free(&bytes);
    }
}

static void torch_views_and_nests_are_read(void **state)
{
    (void)state;
    static const char *const names[] = {
        "base",
        "tied",
        "rows",
        "turned",
        "sparse",
        "repeated",
        "column",
        "permuted",
        "net.0.weight",
        "net.1.bias",
        "pair.0",
        "pair.1",
        "opt.state.300.m",
        "parameter",
    };
    weight_file *file = must_open(SAMPLE("nested.pth"));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_stage(file, "nested", names[i]);
    assert_unreadable(file, "net.1.num_batches_tracked", "I64");
    assert_unreadable(file, "negated", "negated");

    const cursor base = must_find(file, "base")->data, tied = must_find(file, "tied")->data;
    const cursor rows = must_find(file, "rows")->data;
    require(base.file && tied.file == base.file && rows.file == base.file); /* None is a copy. */
    assert_int_equal(tied.offset, base.offset);
    assert_int_equal(rows.offset, base.offset + 6 * sizeof(float));
    weights_close(file);

    file = must_open(SAMPLE("bare.pt"));
    assert_stage(file, "bare", "tensor");
    weights_close(file);
}

static void torch_files_that_are_more_than_data_are_refused(void **state)
{
    (void)state;
    assert_fails(try_open(SAMPLE("module.pth")), UTTER_EUNSUPPORTED,
                 "\"torch.nn.modules.container.Sequential\", and utter runs no code; save the");
    assert_fails(try_open(SAMPLE("legacy.pth")), UTTER_EUNSUPPORTED, "before PyTorch 1.6; use");

    char tar[1024] = "sys_info";
    memcpy(tar + 257, "ustar", 6);
    assert_fails(try_contents(scratch_path("tar.pth"), tar, sizeof tar), UTTER_EFORMAT, "tar file");
}

static void every_gguf_type_decodes_exactly(void **state)
{
    (void)state;
    static const char *const names[] = { "F32",  "F16",  "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0",
                                         "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K" };
    weight_file *file = must_open(SAMPLE("types.gguf"));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(must_find(file, names[i])->type, WEIGHT_F32 + i);
        assert_stage(file, "types", names[i]);
    }
    assert_unreadable(file, "IQ4_NL", "stored as IQ4_NL");
    assert_unreadable(file, "I32", "stored as I32");

    float values[64];
    const weight *w = must_find(file, "Q8_0");
    assert_fails(weights_read_rows(file, w, 6, 1, values), UTTER_EINVAL, "no run of 1 rows");
    assert_fails(weights_read_rows(file, w, -1, 1, values), UTTER_EINVAL, "from row -1");
    assert_fails(weights_read_rows(file, w, 1, INT64_MAX, values), UTTER_EINVAL, "no run");
    weights_close(file);
}

static void check_numbers(const weight_file *file)
{
    static const struct {
        const char *key;
        double value;
    } numbers[] = {
        { "u8", UINT8_MAX },   { "i8", INT8_MIN },   { "u16", UINT16_MAX }, { "i16", INT16_MIN },
        { "u32", UINT32_MAX }, { "i32", INT32_MIN }, { "u64", 0x1p63 },     { "i64", -0x1p63 },
        { "f32", 0.1f },       { "f64", 0.1 },       { "bool", 1 },
    };
    double value;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        require(weights_number(file, numbers[i].key, &value) && value == numbers[i].value);
    require(!weights_number(file, "absent", &value) && !weights_number(file, "floats", &value));
}

static void check_lists(const weight_file *file)
{
    byte_string texts[3];
    int32_t integers[2];
    float floats[2];
    assert_int_equal(weights_array_length(file, "strings"), 3);
    assert_int_equal(weights_array_length(file, "lists"), 2);
    assert_int_equal(weights_array_length(file, "u8"), 0);
    assert_ok(weights_strings(file, "strings", texts));
    require(texts[0].size == 2 && texts[1].size == 0 && texts[2].size == 3);
    assert_memory_equal(texts[2].data, "a b", 3);
    assert_ok(weights_integers(file, "integers", integers));
    require(integers[0] == -1 && integers[1] == 7);
    assert_ok(weights_floats(file, "floats", floats));
    require(floats[0] == 0.5f && floats[1] == -2);

    assert_fails(weights_strings(file, "lists", texts), UTTER_EFORMAT, "list of strings");
    assert_fails(weights_integers(file, "floats", integers), UTTER_EFORMAT, "32-bit integers");
    assert_fails(weights_integers(file, "wide", integers), UTTER_EFORMAT, "32-bit integers");
    assert_fails(weights_floats(file, "integers", floats), UTTER_EFORMAT, "floats");
    assert_fails(weights_floats(file, "nan", floats), UTTER_EFORMAT, "finite floats");
    assert_fails(weights_floats(file, "absent", floats), UTTER_EFORMAT, "\"absent\" is missing");
}

static void gguf_versions_2_and_3_give_their_keys(void **state)
{
    (void)state;
    static const char *const paths[] = { SAMPLE("version2.gguf"), SAMPLE("keys.gguf") };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        buffer bytes = read_file(paths[i]);
        assert_int_equal(bytes.data[4], 2 + i);
        buffer_free(&bytes);

        weight_file *file = must_open(paths[i]);
        require(weights_is_gguf(file) && !weights_string(file, "u8"));
        assert_string_equal(weights_string(file, "general.architecture"), "sample");
        check_numbers(file);
        check_lists(file);
        assert_stage(file, "keys", "vector");
        assert_stage(file, "keys", "blocks");
        weights_close(file);
    }
}

static void content_decides_the_format(void **state)
{
    (void)state;
    static const char *const paths[] = { SAMPLE("plain.safetensors"), SAMPLE("plain.pth"),
                                         SAMPLE("keys.gguf") };
    static const char *const names[] = { "3f9a0c", "a.SafeTensors", "a.GGUF", "a.bin", "a.onnx" };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        buffer bytes = read_file(paths[i]);
        for (size_t j = 0; j < COUNT_OF(names); j++)
            assert_ok(try_contents(scratch_path("%s", names[j]), bytes.data, bytes.size));
        buffer_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_checkpoint_reads_the_same_in_every_container),
        cmocka_unit_test(encodec_cpp_files_are_read_and_other_ggml_files_are_not),
        cmocka_unit_test(torch_views_and_nests_are_read),
        cmocka_unit_test(torch_files_that_are_more_than_data_are_refused),
        cmocka_unit_test(every_gguf_type_decodes_exactly),
        cmocka_unit_test(gguf_versions_2_and_3_give_their_keys),
        cmocka_unit_test(content_decides_the_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
