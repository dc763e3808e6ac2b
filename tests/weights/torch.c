/* PyTorch files that torch.save would never write. */
#include <stdlib.h>
#include <string.h>

#include "support/checkpoint_writer.h"
#include "weights/files.h"

static const float six[] = { 1, 2, 3, 4, 5, 6 };
static const torch_tensor sound = { "FloatStorage", 0, 6, 0, 2, { 2, 3 }, { 3, 1 } };
static const char *path;

/* Ends the code, and frees it. */
static utter_status try_pickle(buffer *code)
{
    assert_ok(buffer_printf(code, "."));
    torch_save_zip(path, code, &(buffer){ (char *)six, sizeof six, 0 }, 1, false);
    buffer_free(code);
    return try_open(path);
}

static void repeat(buffer *code, const char *text, int times)
{
    for (int i = 0; i < times; i++)
        assert_ok(buffer_append(code, text, strlen(text)));
}

static utter_status try_code(const char *text)
{
    buffer code = { 0 };
    repeat(&code, text, 1);
    return try_pickle(&code);
}

static utter_status try_tensor(torch_tensor tensor)
{
    buffer code = { 0 };
    pickle_put_tensor(&code, &tensor);
    return try_pickle(&code);
}

static void only_known_names_and_opcodes_pass(void **state)
{
    (void)state;
    assert_fails(try_code("cbuiltins\nprint\n)R"), UTTER_EUNSUPPORTED, "\"builtins.print\"");
    assert_fails(try_code("\x8C\5torch\x8C\4load\x93"), UTTER_EUNSUPPORTED, "\"torch.load\"");
    assert_fails(try_code("(ibuiltins\nint\n"), UTTER_EUNSUPPORTED, "opcode 0x69");
    assert_fails(try_code("ccollections\nOrderedDict\n)\x81"), UTTER_EUNSUPPORTED, "opcode 0x81");
    assert_fails(try_code("ctorch\nFloatStorage\n)R"), UTTER_EFORMAT, "makes no tensor");
    assert_fails(try_code("ctorch._utils\n_rebuild_parameter\n)R"), UTTER_EFORMAT, "no tensor");
    assert_fails(try_code("ctorch._utils\n_rebuild_tensor_v2\n)R"), UTTER_EFORMAT, "no valid");
}

static void the_stack_and_memo_are_checked(void **state)
{
    (void)state;
    static const char *const codes[] = {
        "",       "(",
        "NN",     "t",
        "(\x85",  "N\x86",
        "Q",      "Na",
        "}Na",    "]NNs",
        "}(Nu",   "]Ne",
        "N)R",    "]Nb",
        "\x94",   "(\x94",
        "Nq\1",   "h\1",
        "NN\x93", "X\xFF\xFF\xFF\xFF",
        "ctorch", "ccollections\nOrderedDict\nN\x85R",
    };
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        assert_fails(try_code(codes[i]), UTTER_EFORMAT, "its pickle is malformed");
}

static void views_stay_inside_their_storage(void **state)
{
    (void)state;
    static const int64_t wrong[] = { 7,         -1,        INT32_MAX, (1LL << 32) + 1,
                                     1LL << 62, INT64_MAX, INT64_MIN };
    torch_tensor t = sound;
    int64_t *const fields[] = { &t.length,   &t.offset,     &t.shape[0],
                                &t.shape[1], &t.strides[0], &t.strides[1] };
    assert_ok(try_tensor(t));
    for (size_t f = 0; f < COUNT_OF(fields); f++) {
        ++*fields[f];
        assert_fails(try_tensor(t), UTTER_EFORMAT, "storage");
        for (size_t i = 0; i < COUNT_OF(wrong); i++) {
            *fields[f] = wrong[i];
            assert_fails(try_tensor(t), UTTER_EFORMAT, "tensor");
        }
        t = sound;
    }
    t.key = 1;
    assert_fails(try_tensor(t), UTTER_EFORMAT, "is missing");
    t = (torch_tensor){ "LongStorage", 0, 3, 0, 1, { 4 }, { 1 } };
    assert_fails(try_tensor(t), UTTER_EFORMAT, "outside its storage");

    /* The reach wraps round to 0, and an axis of one never uses its stride. */
    t = (torch_tensor){ "FloatStorage", 0, 6, 0, 1, { 5 }, { 1LL << 62 } };
    assert_fails(try_tensor(t), UTTER_EFORMAT, "outside its storage");
    assert_ok(try_tensor((torch_tensor){ "FloatStorage", 0, 6, 1, 2, { 3, 1 }, { 2, INT64_MAX } }));
    weight_file *file = must_open(path);
    assert_values(file, "tensor", (float[]){ 2, 4, 6 }, 3);
    weights_close(file);
}

static void a_small_file_cannot_claim_much_memory(void **state)
{
    (void)state;
    enum { MEGABYTE = 1 << 18 }; /* of f32 */
    torch_tensor repeated = { "FloatStorage", 0, 6, 0, 1, { 65 * MEGABYTE }, { 0 } };
    assert_fails(try_tensor(repeated), UTTER_ELIMIT, "expands to over 4 times");

    buffer code = { 0 };
    repeat(&code, "(", 1);
    for (int megabytes = 2; megabytes <= 63; megabytes += 61) { /* Each would fit alone. */
        repeated.shape[0] = megabytes * MEGABYTE;
        pickle_put_tensor(&code, &repeated);
    }
    repeat(&code, "t", 1);
    assert_fails(try_pickle(&code), UTTER_ELIMIT, "expands");

    const int64_t length = 68 * MEGABYTE;
    buffer zeros = { calloc(4 * length, 1), 4 * length, 0 };
    require(zeros.data);
    pickle_put_tensor(&code, &(torch_tensor){ "FloatStorage", 0, length, .rank = 0 });
    repeat(&code, ".", 1);
    torch_save_zip(path, &code, &zeros, 1, true);
    assert_fails(try_open(path), UTTER_ELIMIT, "expands");
    buffer_free(&zeros);
    buffer_free(&code);
}

static utter_status try_nesting(int depth)
{
    buffer code = { 0 };
    repeat(&code, "N", 1);
    repeat(&code, "\x85", depth);
    return try_pickle(&code);
}

static utter_status try_stack(int depth)
{
    buffer code = { 0 };
    repeat(&code, "(", 1);
    repeat(&code, "N", depth - 1);
    repeat(&code, "t", 1);
    return try_pickle(&code);
}

static utter_status try_steps(int steps)
{
    buffer code = { 0 };
    repeat(&code, "N", 1);
    repeat(&code, "\x94", steps - 1);
    return try_pickle(&code);
}

static utter_status try_rank(int rank)
{
    return try_tensor(
        (torch_tensor){ "FloatStorage", 0, 6, 0, rank, .shape = { 1, 1, 1, 1, 1, 1, 1, 1, 1 } });
}

static utter_status try_name_length(int length)
{
    buffer code = { 0 }, key = { 0 };
    repeat(&key, "k", length - 2);
    repeat(&code, "}", 1);
    pickle_put_text(&code, buffer_text(&key));
    pickle_put_tensor(&code, &sound);
    repeat(&code, "\x85s", 1);
    buffer_free(&key);
    return try_pickle(&code);
}

static void limits_are_exact(void **state)
{
    (void)state;
    check_limit(try_nesting, 64, "nested over 64 deep");
    check_limit(try_stack, 65536, "over 65536 values");
    check_limit(try_steps, 4000000, "over 4000000 steps");
    check_limit(try_rank, 8, "over 8 axes");
    check_limit(try_name_length, 256, "over 256 bytes");
}

static void shared_values_cannot_make_the_walk_endless(void **state)
{
    (void)state;
    assert_fails(try_code("N\x94]\x94h\1a\x86"), UTTER_ELIMIT, "nested"); /* a list in itself */

    buffer code = { 0 };
    repeat(&code, "N\x94", 1);
    for (int i = 1; i < 60; i++) /* Each pair holds the one before twice. */
        assert_ok(buffer_printf(&code, "\x94h%c\x86", i));
    assert_fails(try_pickle(&code), UTTER_ELIMIT, "over 4000000 values");
}

/* Replaces every copy of a text in a sample with another as long. */
static utter_status try_sample(const char *sample, const char *old, const char *new)
{
    buffer file = read_file(sample);
    for (char *at; (at = memmem(file.data, file.size, old, strlen(old)));)
        memmove(at, new, strlen(old));
    const utter_status status = try_contents(path, file.data, file.size);
    buffer_free(&file);
    return status;
}

static void other_zip_files_are_named(void **state)
{
    (void)state;
    assert_fails(try_sample(SAMPLE("plain.pth"), "data.pkl", "note.txt"), UTTER_EFORMAT,
                 "not a PyTorch checkpoint");
    assert_fails(try_sample(SAMPLE("plain.pth"), "little", "big   "), UTTER_EUNSUPPORTED,
                 "big-endian");
    assert_fails(try_sample(SAMPLE("nested.pth"), "turned", "pair.0"), UTTER_EFORMAT,
                 "two tensors are named \"pair.0\"");
}

/* The pickle and the list of members agree on a size that the file does not have. */
static void a_member_stays_inside_the_file(void **state)
{
    (void)state;
    const uint32_t sizes[] = { 4000, 4000 }; /* packed and expanded, 26 bytes before the name */
    torch_tensor t = sound;
    t.length = 1000;
    assert_fails(try_tensor(t), UTTER_EFORMAT, "wrong size");

    buffer file = read_file(path);
    const char *list = memmem(file.data, file.size, "PK\1\2", 4);
    require(list);
    char *name = memmem(list, file.size - (size_t)(list - file.data), "archive/data/0", 14);
    require(name);
    memcpy(name - 26, sizes, sizeof sizes);
    assert_fails(try_contents(path, file.data, file.size), UTTER_EFORMAT, "runs past the end");
    buffer_free(&file);
}

/* Deflate stores random values as they are, so only the checksum can tell. */
static void a_compressed_member_is_tested(void **state)
{
    (void)state;
    buffer file = read_file(SAMPLE("deflated.pth"));
    char *name = memmem(file.data, file.size, "/data/0", 7);
    require(name);
    name[50] ^= 1;
    assert_fails(try_contents(path, file.data, file.size), UTTER_EFORMAT, "CRC");
    buffer_free(&file);
}

int main(void)
{
    path = scratch_path("model.pth");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_known_names_and_opcodes_pass),
        cmocka_unit_test(the_stack_and_memo_are_checked),
        cmocka_unit_test(views_stay_inside_their_storage),
        cmocka_unit_test(a_small_file_cannot_claim_much_memory),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(shared_values_cannot_make_the_walk_endless),
        cmocka_unit_test(other_zip_files_are_named),
        cmocka_unit_test(a_member_stays_inside_the_file),
        cmocka_unit_test(a_compressed_member_is_tested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
