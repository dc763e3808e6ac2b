/* Fails the Nth allocation of our own code, for every N. The linker sends our calls of those
 * functions here. Leaks show under a sanitizer. */
#include "weights/files.h"
#include "weights/gguf_writer.h"

static long calls, failing_call;

#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                       \
    void *__wrap_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                       \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return ++calls == failing_call ? NULL : __real_##name arguments;                           \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t n, size_t size), (n, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))

static void check_every_failure(utter_status (*attempt)(const char *), const char *argument)
{
    calls = failing_call = 0;
    assert_ok(attempt(argument));
    const long needed = calls;
    require(needed > 0);
    for (failing_call = 1; failing_call <= needed; failing_call++) {
        calls = 0;
        assert_fails(attempt(argument), UTTER_ENOMEM, "out of memory");
    }
    failing_call = 0;
}

static void opening_survives_every_failure(void **state)
{
    (void)state;
    check_every_failure(try_open, SAMPLE("keys.gguf"));
    check_every_failure(try_open, SAMPLE("nested.pth"));
    check_every_failure(try_open, SAMPLE("deflated.pth"));
    check_every_failure(try_open, SAMPLE("model.safetensors.index.json"));
}

static utter_status discard(void *user, const void *bytes, size_t size)
{
    (void)user, (void)bytes, (void)size;
    return UTTER_OK;
}

static utter_status row_number(const void *user, int64_t row, float *values)
{
    (void)user;
    *values = (float)row;
    return UTTER_OK;
}

static utter_status try_writing(const char *name)
{
    gguf_writer *w = gguf_writer_new(discard, NULL);
    if (!w) return fail_memory();
    gguf_put_string(w, name, "value");
    gguf_put_u32(w, "other", 1);
    gguf_put_tensor(w, &(weight){ name, WEIGHT_F16, 2, .shape = { 100, 1 } }, row_number, NULL);
    const utter_status status = gguf_writer_finish(w);
    gguf_writer_free(w);
    return status;
}

static void writing_survives_every_failure(void **state)
{
    (void)state;
    check_every_failure(try_writing, "name");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_survives_every_failure),
        cmocka_unit_test(writing_survives_every_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
