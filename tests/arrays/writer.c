/* What is written, to files and pipes, and what a failure leaves. */
#include <string.h>
#include <unistd.h>

#include "arrays/samples.h"
#include "audio/decoded.h"

/* Rows by the samples' formulas. */
typedef struct {
    flow flow;
    array_kind kind;
    int next, rows;
    bool fails; /* in the place of its end */
} source;

static utter_status read_source(flow *f, void *rows, size_t wanted, size_t *count)
{
    source *s = (source *)f;
    for (*count = 0; *count < wanted && s->next < s->rows; ++*count, s->next++)
        for (int i = 0; i < f->width; i++)
            if (s->kind == ARRAY_CODES)
                ((int32_t *)rows)[*count * f->width + i] = sample_code(s->next, i);
            else
                ((float *)rows)[*count * f->width + i] = sample_latent(s->next, i);
    return *count < wanted && s->fails ? UTTER_ECANCELLED : UTTER_OK;
}

static source source_of(array_kind kind, int width, int rows)
{
    return (source){ { width, .read = read_source }, kind, .rows = rows };
}

static utter_status write_to(const char *path, array_format format, source from)
{
    output_file *file;
    assert_ok(output_file_open(path, &file));
    const utter_status status = array_write(file, format, from.kind, &from.flow);
    output_file_free(file);
    return status;
}

static void memory_does_not_grow_with_the_latents(void **state)
{
    (void)state;
    const long before = peak_kib();
    const source from = source_of(ARRAY_LATENTS, WIDTH, 100000); /* 24 MiB */
    assert_ok(write_to(scratch_path("long.npy"), ARRAY_NPY, from));
    assert_ok(write_to("/dev/null", ARRAY_VAE, from));
    assert_in_range(peak_kib() - before, 0, 4 << 10);
}

/* In a file and in a pipe, which holds this little. */
static void check_bytes(array_format format, source from, const char *want, size_t size)
{
    int ends[2];
    require(pipe(ends) == 0);
    buffer pipe_path = { 0 };
    assert_ok(buffer_printf(&pipe_path, "/dev/fd/%d", ends[1]));
    assert_ok(write_to(pipe_path.data, format, from));
    char piped[4096];
    assert_int_equal(read(ends[0], piped, sizeof piped), size);
    assert_memory_equal(piped, want, size);
    close(ends[0]), close(ends[1]);

    const char *path = scratch_path("written");
    assert_ok(write_to(path, format, from));
    buffer got = read_file(path);
    assert_int_equal(got.size, size);
    assert_memory_equal(got.data, want, size);
    buffer_free(&got), buffer_free(&pipe_path);
}

static void check_sample(const char *path, source from)
{
    buffer want = read_file(path);
    check_bytes(array_format_of_path(path), from, want.data, want.size);
    buffer_free(&want);
}

static void the_bytes_are_numpys(void **state)
{
    (void)state;
    check_sample(SAMPLE("codes.npy"), source_of(ARRAY_CODES, CODEBOOKS, FRAMES));
    check_sample(SAMPLE("latents.npy"), source_of(ARRAY_LATENTS, WIDTH, FRAMES));
    check_sample(SAMPLE("latents.vae"), source_of(ARRAY_LATENTS, WIDTH, FRAMES));
}

static void text_is_one_line(void **state)
{
    (void)state;
    const char *list = "1,4,7\n", *tokens = "<|audio_code_1|><|audio_code_4|>\n";
    check_bytes(ARRAY_LIST, source_of(ARRAY_CODES, 1, 3), list, strlen(list));
    check_bytes(ARRAY_TOKENS, source_of(ARRAY_CODES, 1, 2), tokens, strlen(tokens));
}

static const struct {
    const char *name;
    array_kind kind;
    int width;
} outputs[] = {
    { "codes.npy", ARRAY_CODES, 9 },   { "latents.npy", ARRAY_LATENTS, 7 },
    { "a.vae", ARRAY_LATENTS, WIDTH }, { "a.csv", ARRAY_CODES, 1 },
    { "a.txt", ARRAY_CODES, 1 },
};

static void any_length_comes_back(void **state)
{
    (void)state;
    static const int lengths[] = { 1, 63, 64, 65, 5000 };
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        for (size_t n = 0; n < COUNT_OF(lengths); n++) {
            const char *path = scratch_path("%s", outputs[i].name);
            source from = source_of(outputs[i].kind, outputs[i].width, lengths[n]);
            assert_ok(write_to(path, array_format_of_path(path), from));
            assert_ok(load_array(path, ARRAY_UNKNOWN, 0));
            require(loaded_shape.kind == from.kind && loaded_shape.width == from.flow.width);

            buffer want = { 0 };
            assert_ok(drain_flow(&from.flow, 10, &want));
            assert_int_equal(loaded_rows.size, want.size);
            assert_memory_equal(loaded_rows.data, want.data, want.size);
            buffer_free(&want);
        }
}

static void a_failure_leaves_no_file(void **state)
{
    (void)state;
    const char *folder = fresh_folder();
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *path = path_in(folder, outputs[i].name);
        const array_format format = array_format_of_path(path);
        source from = source_of(outputs[i].kind, outputs[i].width, 0);
        assert_fails(write_to(path, format, from), UTTER_EEMPTY, "no frames");
        from.rows = 1000;
        if (access("/dev/full", W_OK) == 0)
            assert_fails(write_to("/dev/full", format, from), UTTER_EIO, "disk is full");
        from.fails = true;
        assert_int_equal(write_to(path, format, from), UTTER_ECANCELLED);
    }
    assert_int_equal(count_entries(folder), 0);
}

static void formats_refuse_what_they_cannot_hold(void **state)
{
    (void)state;
    assert_fails(array_check_output(ARRAY_LIST, ARRAY_CODES, 9), UTTER_EINVAL, "one codebook");
    assert_fails(array_check_output(ARRAY_TOKENS, ARRAY_LATENTS, 1), UTTER_EINVAL, "not latents");
    assert_fails(array_check_output(ARRAY_VAE, ARRAY_CODES, WIDTH), UTTER_EINVAL, "not codes");
    assert_fails(array_check_output(ARRAY_VAE, ARRAY_LATENTS, 128), UTTER_EINVAL, "not 128");
    assert_fails(array_check_output(ARRAY_NAC, ARRAY_LATENTS, WIDTH), UTTER_EINVAL, "or .vae");
    assert_fails(write_to("/dev/null", ARRAY_UNKNOWN, source_of(ARRAY_CODES, 1, 1)), UTTER_EINVAL,
                 ".csv or .txt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_does_not_grow_with_the_latents), /* first, while the peak is low */
        cmocka_unit_test(the_bytes_are_numpys),
        cmocka_unit_test(text_is_one_line),
        cmocka_unit_test(any_length_comes_back),
        cmocka_unit_test(a_failure_leaves_no_file),
        cmocka_unit_test(formats_refuse_what_they_cannot_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
