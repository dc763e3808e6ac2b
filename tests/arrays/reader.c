/* Every form of codes and latents gives the same rows, or a message that names the fault. */
#include <glob.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "arrays/samples.h"

/* A .npy file with a header of our own wording. */
static const char *npy_with(const char *dictionary, const void *data, size_t size)
{
    buffer b = { 0 };
    assert_ok(
        buffer_printf(&b, "\x93NUMPY%c%c%c%c%s", 1, 0, (int)strlen(dictionary), 0, dictionary));
    assert_ok(buffer_append(&b, data, size));
    const char *path = saved_as("made.npy", b.data, b.size);
    buffer_free(&b);
    return path;
}

#define NPY(type, shape, ...)                                                                      \
    npy_with("{'descr': '" type "', 'fortran_order': False, 'shape': (" shape "), }", __VA_ARGS__)

static void memory_does_not_grow_with_the_latents(void **state)
{
    (void)state;
    enum { ROWS = 200000 }; /* 49 MiB */
    const long before = peak_kib();
    for (int frames_last = 0; frames_last < 2; frames_last++) {
        const char *path =
            frames_last ? NPY("<f4", "64, 200000", "", 0) : NPY("<f4", "200000, 64", "", 0);
        input_file *file;
        assert_ok(input_file_open(path, NULL, &file));
        require(truncate(path, (off_t)(file->size + sizeof(float) * ROWS * WIDTH)) == 0);
        input_file_free(file);

        flow *chain = NULL;
        assert_ok(input_file_open(path, NULL, &file));
        assert_ok(flow_from_array_file(&chain, file, ARRAY_UNKNOWN, WIDTH, &loaded_shape));
        assert_int_equal(loaded_shape.rows, ROWS);
        assert_ok(drain_flow(chain, 100, NULL));
        flow_free(chain);
        input_file_free(file);
    }
    assert_in_range(peak_kib() - before, 0, 8 << 10);
}

static void check_sample(const char *path, array_kind kind, int width)
{
    if (loaded_shape.kind != kind || loaded_shape.width != width || loaded_shape.rows != FRAMES)
        fail_test("%s has the wrong shape", path);
    for (int i = 0; i < FRAMES * width; i++)
        if (kind == ARRAY_CODES
                ? ((int32_t *)loaded_rows.data)[i] != sample_code(i / width, i % width)
                : ((float *)loaded_rows.data)[i] != sample_latent(i / width, i % width))
            fail_test("%s differs at value %d", path, i);
}

static void check_samples(const char *pattern, size_t count, array_kind kind, int width)
{
    glob_t found;
    require(glob(pattern, 0, NULL, &found) == 0);
    assert_int_equal(found.gl_pathc, count);
    for (size_t i = 0; i < count; i++) {
        const char *path = found.gl_pathv[i];
        const int its_width = strstr(base_name(path), "flat") ? 1 : width;
        assert_ok(load_array(path, ARRAY_UNKNOWN, WIDTH));
        check_sample(path, kind, its_width);

        buffer bytes = read_file(path); /* With .vae stated, the others still show what they are. */
        assert_ok(load_array(fifo_of(bytes.data, bytes.size), ARRAY_VAE, WIDTH));
        check_sample(path, kind, its_width);
        buffer_free(&bytes);
    }
    globfree(&found);
}

static void every_sample_gives_the_same_rows(void **state)
{
    (void)state;
    check_samples(SAMPLE("codes*"), 13, ARRAY_CODES, CODEBOOKS);
    check_samples(SAMPLE("latents*"), 14, ARRAY_LATENTS, WIDTH);
}

static void rows_are_whole_across_blocks(void **state)
{
    (void)state;
    enum { ROWS = 100001 };
    static int32_t codes[CODEBOOKS][ROWS];
    for (int i = 0; i < CODEBOOKS * ROWS; i++)
        codes[i / ROWS][i % ROWS] = i;
    assert_ok(load_array(NPY("<i4", "3, 100001", codes, sizeof codes), 0, 0));
    for (int i = 0; i < CODEBOOKS * ROWS; i++)
        require(((int32_t *)loaded_rows.data)[i] == codes[i % CODEBOOKS][i / CODEBOOKS]);

    const char *fortran = "{\"shape\":(3L,100001L),\"fortran_order\":True,\"descr\":\"<i4\"}\n";
    assert_ok(load_array(npy_with(fortran, codes, sizeof codes), 0, 0));
    assert_int_equal(loaded_shape.rows, ROWS);
    assert_memory_equal(loaded_rows.data, codes, sizeof codes);
}

static void frames_come_first_unless_the_width_says_otherwise(void **state)
{
    (void)state;
    const float square[] = { 1, 2, 3, 4 };
    assert_ok(load_array(NPY("<f4", "2, 2", square, sizeof square), 0, 2));
    assert_memory_equal(loaded_rows.data, square, sizeof square);
    assert_ok(load_array(NPY("<f4", "1, 4, 1", square, sizeof square), 0, 4));
    assert_int_equal(loaded_shape.rows, 1);
    assert_ok(load_array(SAMPLE("latents-torch.npy"), 0, 0));
    assert_int_equal(loaded_shape.width, FRAMES);

    assert_fails(load_array(SAMPLE("latents.npy"), 0, 128), UTTER_EFORMAT,
                 "shape [5, 64]; save the latents of one clip as [frames, 128]");
    assert_fails(load_array(SAMPLE("latents.nac4"), 0, 128), UTTER_EFORMAT, "64 channels, not 128");
    assert_fails(load_array(SAMPLE("latents.vae"), 0, 128), UTTER_EFORMAT, "64 channels, not 128");
}

static void a_square_with_a_batch_axis_is_refused(void **state)
{
    (void)state;
    const float square[] = { 1, 2, 3, 4 };
    const char *words = "either axis could be time; save it with two axes, as [frames, 2]";
    assert_fails(load_array(NPY("<f4", "1, 2, 2", square, 16), 0, 2), UTTER_EFORMAT, words);
    assert_fails(load_array(NPY("<f4", "1, 1, 2, 2", square, 16), 0, 2), UTTER_EFORMAT, words);
    assert_ok(load_array(NPY("<f4", "1, 1, 1", square, 4), 0, 1));
    assert_ok(load_array(NPY("<i4", "1, 2, 2", square, 16), 0, 2));
}

static void codes_may_have_their_batch_axis_first_or_second(void **state)
{
    (void)state;
    static const char *const shapes[] = { "2, 3", "1, 2, 3", "2, 1, 3", "1, 1, 2, 3" };
    static const int32_t by_codebook[] = { 1, 2, 3, 4, 5, 6 }, by_frame[] = { 1, 4, 2, 5, 3, 6 };
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        buffer text = { 0 };
        assert_ok(buffer_printf(&text, "{'descr': '<i4', 'fortran_order': %s, 'shape': (%s)}",
                                i % 2 ? "True" : "False", shapes[i / 2]));
        assert_ok(load_array(npy_with(text.data, i % 2 ? by_frame : by_codebook, 24), 0, 0));
        require(loaded_shape.width == 2 && loaded_shape.rows == 3);
        assert_memory_equal(loaded_rows.data, by_frame, sizeof by_frame);
        buffer_free(&text);
    }
}

static void values_must_fit(void **state)
{
    (void)state;
    const int64_t edges[] = { INT32_MIN, -1, INT32_MAX }, over = 1LL << 31, under = -over - 1;
    const int32_t want[] = { INT32_MIN, -1, INT32_MAX };
    assert_ok(load_array(NPY("<i8", "3,", edges, sizeof edges), 0, 0));
    assert_memory_equal(loaded_rows.data, want, sizeof want);
    assert_fails(load_array(NPY("<i8", "1,", &over, 8), 0, 0), UTTER_EFORMAT, "fit 32 bits");
    assert_fails(load_array(NPY("<i8", "1,", &under, 8), 0, 0), UTTER_EFORMAT, "fit 32 bits");
    assert_fails(load_array(NPY("<u8", "1,", &edges[1], 8), 0, 0), UTTER_EFORMAT, "fit 32 bits");
    assert_fails(load_array(NPY("<u4", "1,", &want[1], 4), 0, 0), UTTER_EFORMAT, "fit 32 bits");

    const double faults[] = { NAN, -INFINITY, 1e39 };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_fails(load_array(NPY("<f8", "2, 1", (double[]){ 0, faults[i] }, 16), 0, 0),
                     UTTER_EFORMAT, "frame 1 that is NaN, infinite");

    const char frame[8 + 2 + WIDTH] = "NAC8\1\0\0\0\0\x3C\x7F\x81\x80"; /* a scale of 1 */
    assert_ok(load_array(saved_as("full", frame, sizeof frame), 0, 0));
    assert_memory_equal(loaded_rows.data, ((float[]){ 127, -127, -128 }), 3 * sizeof(float));
}

static void wrong_arrays_are_named(void **state)
{
    (void)state;
    static const char zeros[300];
    static const struct {
        const char *type, *shape;
        size_t size;
        utter_status status;
        const char *words;
    } cases[] = {
        { "<i4", "", 4, UTTER_EFORMAT, "the shape []" },
        { "<i4", "2, 2, 2", 32, UTTER_EFORMAT, "the shape [2, 2, 2]" },
        { "<f4", "2, 1, 2", 16, UTTER_EFORMAT, "the shape [2, 1, 2]" },
        { "<i4", "100000, 1", 4, UTTER_EFORMAT, "[codebooks, frames]" },
        { "<f4", "64,", 256, UTTER_EFORMAT, "the shape [64]" },
        { "<i4", "3, 0", 0, UTTER_EEMPTY, "no codes or latents" },
        { "<f4", "0, 64", 0, UTTER_EEMPTY, "no codes or latents" },
        { "<i4", "2,", 12, UTTER_EFORMAT, "longer than its header" },
        { "<i4", "4, 4611686018427387905", 16, UTTER_EFORMAT, "cut short" },
        { "<i4", "18446744073709551617,", 4, UTTER_EFORMAT, "cut short" },
        { "<i4", "-1,", 4, UTTER_EFORMAT, "damaged header" },
        { "|b1", "1,", 1, UTTER_EFORMAT, "type |b1" },
        { "<c8", "1, 1", 8, UTTER_EFORMAT, "type <c8" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer text = { 0 };
        assert_ok(buffer_printf(&text, "{'descr': '%s', 'fortran_order': False, 'shape': (%s)}",
                                cases[i].type, cases[i].shape));
        assert_fails(load_array(npy_with(text.data, zeros, cases[i].size), 0, 0), cases[i].status,
                     cases[i].words);
        buffer_free(&text);
    }
    assert_fails(load_array(SAMPLE("pickled.npy"), 0, 0), UTTER_EFORMAT, "pickled objects");
    assert_fails(load_array(SAMPLE("records.npy"), 0, 0), UTTER_EFORMAT, "type records");
    assert_fails(load_array(saved_as("a", "\x93NUMPY\4\0\0\0\0\0", 12), 0, 0), UTTER_EUNSUPPORTED,
                 "version 4");
    assert_fails(load_array(saved_as("a", "NAC4\0\0\0\0", 8), 0, 0), UTTER_EEMPTY, "no codes");
    assert_fails(load_array(saved_as("a.NPY", zeros, 300), 0, 0), UTTER_EFORMAT, "not a .npy");
    assert_fails(load_array(saved_as("a.vae", zeros, 300), 0, 0), UTTER_EFORMAT, "256 bytes each");
    assert_fails(load_array(saved_as("a.nac8", zeros, 300), 0, 0), UTTER_EFORMAT, "NAC8 or NAC4");
    assert_fails(load_array(saved_as("a.bin", zeros, 256), 0, 0), UTTER_EFORMAT, "known format");
}

static utter_status load_text(const char *text)
{
    return load_array(saved_as("codes.TXT", text, strlen(text)), ARRAY_UNKNOWN, WIDTH);
}

static void text_is_read_as_people_save_it(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "43316,0,7",
        "\xEF\xBB\xBF\r\n43316, 0 ,\r\n\r\n 7,\r\n",
        "43316 0\t7\n",
        "43316 \r\n0\r\n007\r\n\r\n",
        "<|audio_code_43316|><|audio_code_0|><|audio_code_7|>",
        "\xEF\xBB\xBF <|audio_code_43316|> <|audio_code_0|>\r\n<|audio_code_7|>\r\n",
        "{\"caption\": \"été\", \"audio_codes\": \"43316,0,7\"}",
        ("\xEF\xBB\xBF{\"audio_codes\":\r\n"
         "\"\\u003c|audio_code_43316|><|audio_code_0|><|audio_code_7|>\"}"),
    };
    const int32_t want[] = { 43316, 0, 7 };
    for (size_t i = 0; i < 2 * COUNT_OF(texts); i++) {
        const char *text = texts[i / 2];
        assert_ok(i % 2 ? load_text(text) : load_array(fifo_of(text, strlen(text)), 0, 0));
        require(loaded_shape.kind == ARRAY_CODES && loaded_shape.width == 1);
        assert_int_equal(loaded_shape.rows, 3);
        assert_memory_equal(loaded_rows.data, want, sizeof want);
    }
    assert_ok(load_text("-2147483648,2147483647"));
    assert_memory_equal(loaded_rows.data, ((int32_t[]){ INT32_MIN, INT32_MAX }), 8);
}

static void wrong_text_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "1,2,x3,4", "code 3 of" },
        { "1,2.5", "malformed, at \"2.5\"" },
        { "1,,2", "at \",2\"" },
        { "1-2", "malformed" },
        { "hello", "malformed" },
        { "<|audio_code_1|><|audio_code_2", "code 2 of" },
        { "<|audio_code_1|><|im_end|>", "at \"<|im_end|>\"" },
        { "2147483648", "does not fit" },
        { "1,18446744073709551617", "does not fit" },
        { "1,2\n3,4\n", "is a table" },
        { "1 2\r\n3\r\n", "is a table" },
        { "\xFF\xFE", "UTF-16" },
        { "{\"audio_codes\": [1]}", "no \"audio_codes\" string" },
        { "{\"audio_codes\": \"1\",\n}", "line 2" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(load_text(cases[i][0]), UTTER_EFORMAT, cases[i][1]);
    assert_fails(load_array(saved_as("a.csv", "1\0,2", 4), 0, 0), UTTER_EFORMAT, "malformed");
    assert_fails(load_text(" \r\n"), UTTER_EEMPTY, "no codes");
    assert_fails(load_text("{\"audio_codes\": \"\"}"), UTTER_EEMPTY, "no codes");

    const char *path = saved_as("long.txt", "1", 1);
    require(truncate(path, (16 << 20) + 1) == 0);
    assert_fails(load_array(path, 0, 0), UTTER_ELIMIT, "16 MiB");
}

static array_format recognised(const char *name, const void *bytes, size_t size)
{
    input_file *file;
    array_format format;
    assert_ok(input_file_open(saved_as(name, bytes, size), NULL, &file));
    assert_ok(array_recognise(file, &format));
    input_file_free(file);
    return format;
}

static void content_counts_for_more_than_the_name(void **state)
{
    (void)state;
    assert_int_equal(array_format_of_path("a.b/c.NaC4"), ARRAY_NAC);
    assert_int_equal(array_format_of_path("a.Csv"), ARRAY_LIST);
    assert_int_equal(array_format_of_path("a.npy/b"), ARRAY_UNKNOWN);
    assert_int_equal(recognised("a.wav", "\x93NUMPY", 6), ARRAY_NPY);
    assert_int_equal(recognised("a.npy", "1,2", 3), ARRAY_LIST);
    assert_int_equal(recognised("a", "RIFF\0\0\0\0WAVE", 12), ARRAY_UNKNOWN);
    assert_int_equal(recognised("a", "2BIT\0\0", 6), ARRAY_UNKNOWN); /* audio, in AVR */
    assert_int_equal(recognised("a.VAE", &(float){ 0.7f }, 4), ARRAY_VAE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_does_not_grow_with_the_latents), /* first, while the peak is low */
        cmocka_unit_test(every_sample_gives_the_same_rows),
        cmocka_unit_test(rows_are_whole_across_blocks),
        cmocka_unit_test(frames_come_first_unless_the_width_says_otherwise),
        cmocka_unit_test(a_square_with_a_batch_axis_is_refused),
        cmocka_unit_test(codes_may_have_their_batch_axis_first_or_second),
        cmocka_unit_test(values_must_fit),
        cmocka_unit_test(wrong_arrays_are_named),
        cmocka_unit_test(text_is_read_as_people_save_it),
        cmocka_unit_test(wrong_text_is_named),
        cmocka_unit_test(content_counts_for_more_than_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
