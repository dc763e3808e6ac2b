#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hub/files.h"

mock_hub *hub;
char model[MODEL_BYTES];
const char *model_etag;

static int cache_number;

void use_empty_cache(void)
{
    setenv("HF_HOME", scratch_path("home-%d", ++cache_number), 1);
}

int start_mock(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof model; i++)
        model[i] = (char)test_random(&seed);
    hub = mock_hub_start();
    model_etag = mock_hub_add(hub, REPO, MODEL, model, sizeof model, true);
    use_empty_cache();
    return 0;
}

int stop_mock(void **state)
{
    (void)state;
    mock_hub_stop(hub);
    return 0;
}

const char *repo_path(const char *format, ...)
{
    char inside[512];
    va_list args;
    va_start(args, format);
    vsnprintf(inside, sizeof inside, format, args);
    va_end(args);
    return scratch_path("home-%d/hub/models--maker--voices/%s", cache_number, inside);
}

const char *blob_path(void)
{
    return repo_path("blobs/%s", model_etag);
}

const char *partial_path(void)
{
    return repo_path("blobs/%s.incomplete", model_etag);
}

const char *lock_path(void)
{
    return scratch_path("home-%d/hub/.locks/models--maker--voices/%s.lock", cache_number,
                        model_etag);
}

void plant(const char *path, const void *bytes, size_t size)
{
    assert_ok(make_parent_folders(path));
    write_file(path, bytes, size);
}

utter_status fetch(const char *file, const hub_options *options)
{
    char *path;
    const utter_status status = hub_fetch(REPO, file, options, &path);
    require((path != NULL) == (status == UTTER_OK));
    free(path);
    return status;
}

void assert_holds(const char *path, const void *bytes, size_t size)
{
    buffer contents = read_file(path);
    assert_int_equal(contents.size, size);
    require(memcmp(buffer_text(&contents), bytes, size) == 0);
    buffer_free(&contents);
}

void assert_fetches(const char *file, const hub_options *options, const void *bytes, size_t size)
{
    char *path;
    assert_ok(hub_fetch(REPO, file, options, &path));
    assert_holds(path, bytes, size);
    free(path);
}

void assert_fetches_model(const hub_options *options)
{
    assert_fetches(MODEL, options, model, sizeof model);
    assert_int_equal(file_size(partial_path()), -1);
}

void assert_names(buffer *names, const char *want)
{
    for (size_t i = 0; i < names->size; i++)
        if (!names->data[i]) names->data[i] = '\n';
    assert_string_equal(buffer_text(names), want);
    buffer_free(names);
}

void assert_model_absent(void)
{
    buffer names = { 0 };
    assert_ok(hub_list_cached(REPO, &names));
    assert_names(&names, "");
    assert_int_equal(file_size(blob_path()), -1);
}
