#include "weights/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

weight_file *must_open(const char *path)
{
    weight_file *file;
    assert_ok(weights_open(path, &file));
    return file;
}

const weight *must_find(const weight_file *file, const char *name)
{
    const weight *w = weights_find(file, name);
    if (!w) fail_test("%s has no tensor \"%s\"", weights_path(file), name);
    return w;
}

utter_status try_open(const char *path)
{
    weight_file *file = (weight_file *)&file;
    const utter_status status = weights_open(path, &file);
    if (status != UTTER_OK)
        require(!file && strstr(utter_last_error(), path) && strstr(utter_last_error(), "; "));
    weights_close(file);
    return status;
}

/* A new file each time: file systems flush one that is written over. */
utter_status try_contents(const char *path, const void *bytes, size_t size)
{
    remove(path);
    write_file(path, bytes, size);
    return try_open(path);
}

static void assert_same(const weight *w, const float *got, const float *want)
{
    for (size_t i = 0; i < w->count; i++)
        if (got[i] != want[i]) fail_test("%s[%zu] is %a, not %a", w->name, i, got[i], want[i]);
}

void assert_values(const weight_file *file, const char *name, const float *want, size_t count)
{
    const weight *w = must_find(file, name);
    assert_int_equal(w->count, count);
    float *whole = calloc(2 * count + 1, sizeof *whole);
    require(whole);
    assert_ok(weights_read(file, w, whole));
    assert_same(w, whole, want);

    float *by_rows = whole + count;
    const int64_t rows = w->rank ? w->shape[0] : 1;
    for (int64_t row = rows - 1; row >= 0; row--)
        assert_ok(weights_read_rows(file, w, row, 1, by_rows + count / rows * row));
    assert_same(w, by_rows, want);
    free(whole);
}

void check_limit(utter_status (*attempt)(int), int limit, const char *words)
{
    assert_ok(attempt(limit - 1));
    assert_ok(attempt(limit));
    assert_fails(attempt(limit + 1), UTTER_ELIMIT, words);
}
