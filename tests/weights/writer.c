/* The GGUF writer, against the gguf package's writer and our own reader. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "graph/blocks.h"
#include "weights/files.h"
#include "weights/gguf_writer.h"

static buffer written;
static int sink_calls, failing_call;

static utter_status take(void *user, const void *bytes, size_t size)
{
    if (++sink_calls == failing_call) return fail(UTTER_EIO, "the disk is full; free some");
    return buffer_append(user, bytes, size);
}

static gguf_writer *start(void)
{
    buffer_free(&written);
    sink_calls = 0;
    gguf_writer *w = gguf_writer_new(take, &written);
    require(w);
    return w;
}

static utter_status finish(gguf_writer *w)
{
    const utter_status status = gguf_writer_finish(w);
    gguf_writer_free(w);
    return status;
}

static weight_file *open_written(void)
{
    const char *path = scratch_path("written.gguf");
    write_file(path, written.data, written.size);
    return must_open(path);
}

typedef struct {
    const float *values;
    size_t length;
} matrix;

static utter_status copy_row(const void *user, int64_t row, float *values)
{
    const matrix *m = user;
    if (!m->values) return fail(UTTER_EFORMAT, "row %d is lost; look again", (int)row);
    memcpy(values, m->values + (size_t)row * m->length, m->length * sizeof *values);
    return UTTER_OK;
}

static void draw(uint64_t seed, float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = test_random_float(&seed);
}

static void the_bytes_are_those_of_the_gguf_package(void **state)
{
    (void)state;
    float values[5 + 42 + 36];
    draw(3, values, COUNT_OF(values));
    const matrix rows[] = { { values, 5 }, { values + 5, 14 }, { values + 47, 9 } };

    gguf_writer *w = start();
    gguf_put_string(w, "general.architecture", "sample");
    gguf_put_tensor(w, &(weight){ "vector", WEIGHT_F32, 1, .shape = { 5 } }, copy_row, &rows[0]);
    gguf_put_u32(w, "u32", UINT32_MAX);
    gguf_put_f32(w, "f32", 0.1f);
    gguf_put_bool(w, "bool", true);
    gguf_put_strings(w, "strings", (byte_string[]){ { "é", 2 }, { "", 0 }, { "a bc", 3 } }, 3);
    gguf_put_tensor(w, &(weight){ "F16", WEIGHT_F16, 3, .shape = { 3, 2, 7 } }, copy_row, &rows[1]);
    gguf_put_tensor(w, &(weight){ "BF16", WEIGHT_BF16, 2, .shape = { 4, 9 } }, copy_row, &rows[2]);
    gguf_put_integers(w, "integers", (int32_t[]){ -1, 7 }, 2);
    gguf_put_floats(w, "floats", (float[]){ 0.5f, -2 }, 2);
    assert_ok(finish(w));

    buffer want = read_file(SAMPLE("twin.gguf"));
    assert_int_equal(written.size, want.size);
    assert_memory_equal(written.data, want.data, want.size);
    buffer_free(&want);
}

enum { ROWS = 1001, LENGTH = 96, COUNT = ROWS * LENGTH }; /* more than one call of the sink */
static float many[COUNT];

static utter_status write_many(void)
{
    static const weight forms[] = { { "q8", WEIGHT_Q8_0, 2, .shape = { ROWS, LENGTH } },
                                    { "f32", WEIGHT_F32, 2, .shape = { ROWS, LENGTH } },
                                    { "q4", WEIGHT_Q4_0, 3, .shape = { ROWS, 3, 32 } } };
    static const matrix rows = { many, LENGTH };
    draw(1, many, COUNT);
    gguf_writer *w = start();
    gguf_put_floats(w, "none", NULL, 0);
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        gguf_put_tensor(w, &forms[i], copy_row, &rows);
    return finish(w);
}

static void blocks_come_back_as_they_were_quantised(void **state)
{
    (void)state;
    static q8_block q8[COUNT / BLOCK_VALUES];
    static q4_block q4[COUNT / BLOCK_VALUES];
    assert_ok(write_many());
    require(q8_from_f32(q8, many, COUNT_OF(q8)) && q4_from_f32(q4, many, COUNT_OF(q4)));

    weight_file *file = open_written();
    assert_values(file, "f32", many, COUNT);
    const weight *eight = must_find(file, "q8"), *four = must_find(file, "q4");
    require(eight->type == WEIGHT_Q8_0 && four->type == WEIGHT_Q4_0 && four->shape[1] == 3);
    buffer stored = { 0 };
    assert_ok(weights_append_stored(file, eight, &stored));
    assert_ok(weights_append_stored(file, four, &stored));
    assert_int_equal(stored.size, sizeof q8 + sizeof q4);
    assert_memory_equal(stored.data, q8, sizeof q8);
    assert_memory_equal(stored.data + sizeof q8, q4, sizeof q4);
    buffer_free(&stored);
    assert_ok(weights_floats(file, "none", many));
    assert_int_equal(written.size % 32, 0);
    weights_close(file);
}

static void a_failed_write_is_the_last(void **state)
{
    (void)state;
    assert_ok(write_many());
    const int calls = sink_calls;
    require(calls > 1);
    for (failing_call = 1; failing_call <= calls; failing_call++) {
        assert_fails(write_many(), UTTER_EIO, "disk is full");
        assert_int_equal(sink_calls, failing_call);
    }
    failing_call = 0;
}

static utter_status try_tensor(weight form, const float *row)
{
    const matrix rows = { row, 32 };
    gguf_writer *w = start();
    gguf_put_tensor(w, &form, copy_row, &rows);
    return finish(w);
}

static utter_status try_value(weight_type type, float value)
{
    const float row[32] = { [31] = value };
    return try_tensor((weight){ "w", type, 1, .shape = { 32 } }, row);
}

static void values_must_fit_their_type(void **state)
{
    (void)state;
    for (weight_type type = WEIGHT_F32; type <= WEIGHT_Q4_0; type++) {
        assert_ok(try_value(type, -FP16_MAX));
        assert_fails(try_value(type, NAN), UTTER_EINVAL, "\"w\" holds NaN");
        assert_fails(try_value(type, -INFINITY), UTTER_EINVAL, "too large");
        if (type != WEIGHT_F32) assert_fails(try_value(type, FLT_MAX), UTTER_EINVAL, "too large");
    }
    assert_fails(try_value(WEIGHT_F16, 65520), UTTER_EINVAL, "too large");
}

static void what_ggml_cannot_open_is_not_written(void **state)
{
    (void)state;
    static const float row[32];
    static const weight forms[] = {
        { "w", WEIGHT_Q8_0, 1, .shape = { 31 } },
        { "w", WEIGHT_Q4_1, 1, .shape = { 32 } },
        { "w", WEIGHT_OTHER, 1, .shape = { 32 } },
        { "w", WEIGHT_F32, 0, .shape = { 32 } },
        { "w", WEIGHT_F32, 5, .shape = { 1, 1, 1, 1, 32 } },
        { "w", WEIGHT_F32, 2, .shape = { 0, 32 } },
        { "w", WEIGHT_F32, 3, .shape = { INT32_MAX, INT32_MAX, INT32_MAX } },
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_fails(try_tensor(forms[i], row), UTTER_EINVAL, "this type and shape");
        assert_int_equal(sink_calls, 0);
    }
    char name[65] = "";
    memset(name, 'w', 64);
    assert_fails(try_tensor((weight){ name, WEIGHT_F32, 1, .shape = { 32 } }, row), UTTER_EINVAL,
                 "63 bytes");
    assert_ok(try_tensor((weight){ name + 1, WEIGHT_F32, 4, .shape = { 1, 1, 1, 32 } }, row));
}

static void the_first_failure_is_reported(void **state)
{
    (void)state;
    const weight form = { "w", WEIGHT_F32, 1, .shape = { 32 } };
    assert_fails(try_tensor(form, NULL), UTTER_EFORMAT, "row 0 is lost");

    gguf_writer *w = start();
    gguf_put_tensor(w, &form, copy_row, NULL);
    gguf_put_tensor(w, &form, copy_row, NULL);
    gguf_put_u32(w, "", 1);
    error_set("something else");
    assert_fails(finish(w), UTTER_EINVAL, "two tensors are named \"w\"");

    w = start();
    gguf_put_u32(w, "key", 1);
    gguf_put_u32(w, "ke", 1);
    gguf_put_bool(w, "key", true);
    assert_fails(finish(w), UTTER_EINVAL, "two keys are named \"key\"");

    w = start();
    gguf_put_u32(w, "general.alignment", 64);
    assert_fails(finish(w), UTTER_EINVAL, "cannot be written as a key");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_are_those_of_the_gguf_package),
        cmocka_unit_test(blocks_come_back_as_they_were_quantised),
        cmocka_unit_test(a_failed_write_is_the_last),
        cmocka_unit_test(values_must_fit_their_type),
        cmocka_unit_test(what_ggml_cannot_open_is_not_written),
        cmocka_unit_test(the_first_failure_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
