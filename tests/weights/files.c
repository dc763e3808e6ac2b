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

long resident_kb(const void *address)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    long kb = -1;
    bool inside = false;
    for (char line[4096], *end; maps && fgets(line, sizeof line, maps);) {
        const uintptr_t start = strtoull(line, &end, 16), at = (uintptr_t)address;
        if (*end == '-') inside = start <= at && at < strtoull(end + 1, NULL, 16);
        if (inside && strncmp(line, "Rss:", 4) == 0) kb = strtol(line + 4, NULL, 10);
    }
    if (maps) fclose(maps);
    if (kb < 0) {
        print_message("this system does not say which pages are resident\n");
        skip();
    }
    return kb;
}

void check_limit(utter_status (*attempt)(int), int limit, const char *words)
{
    assert_ok(attempt(limit - 1));
    assert_ok(attempt(limit));
    assert_fails(attempt(limit + 1), UTTER_ELIMIT, words);
}
