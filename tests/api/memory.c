/* Fails the Nth allocation, mapping or thread start of our own code, and counts what a long text
 * allocates. The linker sends our calls of those functions here. Leaks show under a sanitizer. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "dia/tiny_dia.h"
#include "documents/epubs.h"
#include "support/speech.h"
#include "support/tiny_checkpoint.h"
#include "support/tiny_voice.h"

static long calls, failing_call;
static size_t largest_request;

static bool refuses(size_t size)
{
    largest_request = MAX(largest_request, size);
    if (++calls != failing_call) return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, size, parameters, arguments)                                     \
    type __real_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                        \
    type __wrap_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                        \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return refuses(size) ? (failure) : __real_##name arguments;                                \
    }

WRAP(void *, malloc, NULL, size, (size_t size), (size))
WRAP(void *, calloc, NULL, (n * size), (size_t n, size_t size), (n, size))
WRAP(void *, realloc, NULL, size, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, size, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, 0, (const char *text), (text))
WRAP(void *, mmap64, MAP_FAILED, size,
     (void *at, size_t size, int use, int flags, int fd, off_t from),
     (at, size, use, flags, fd, from))
WRAP(int, pthread_create, EAGAIN, 0,
     (pthread_t * id, const pthread_attr_t *how, void *(*run)(void *), void *with),
     (id, how, run, with))

static const char *voice;

/* Returns the sum of the samples in *sum. */
static utter_status say_hello(const utter_model *model, double *sum)
{
    utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
    options.seed = 1;
    options.speed = 4;
    utter_stream *stream;
    TRY(utter_speak(model, "Hi. Oh.", &options, &stream));
    float samples[4096];
    size_t count;
    utter_status status;
    *sum = 0;
    while ((status = utter_stream_read(stream, samples, COUNT_OF(samples), &count)) == UTTER_OK &&
           count)
        for (size_t i = 0; i < count; i++)
            *sum += samples[i];
    utter_stream_free(stream);
    return status;
}

static void opening_survives_every_failure(void **state)
{
    (void)state;
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.threads = 2;
    for (long n = 1;; n++) {
        utter_model *model;
        calls = 0;
        failing_call = n;
        const utter_status status = utter_model_open(voice, &options, &model);
        failing_call = 0;
        utter_model_close(model);
        if (calls < n) {
            require(status == UTTER_OK && n > 100);
            return;
        }
        if (status != UTTER_ENOMEM)
            fail_test("call %ld: status %d, %s", n, status, utter_last_error());
    }
}

static void speaking_survives_every_failure(void **state)
{
    (void)state;
    utter_model *model = open_model(voice, 1, UTTER_PRECISION_AUTO);
    double want, got;
    assert_ok(say_hello(model, &want));
    for (long n = 1;; n++) {
        calls = 0;
        failing_call = n;
        const utter_status status = say_hello(model, &got);
        failing_call = 0;
        if (calls < n) {
            require(status == UTTER_OK && got == want && n > 20);
            break;
        }
        if (status != UTTER_ENOMEM)
            fail_test("call %ld: status %d, %s", n, status, utter_last_error());
    }
    utter_model_close(model);
}

static utter_status complete_and_score(const utter_model *model)
{
    utter_complete_options options = UTTER_COMPLETE_OPTIONS_INIT;
    options.seed = 1;
    options.settings = (const char *[]){ "max_tokens=3", NULL };
    options.stops = (const char *[]){ "never", NULL };
    utter_completion *completion;
    TRY(utter_completion_open(model, &options, &completion));
    const char *text = "The cafe\u0301  <|endoftext|>";
    size_t size = strlen(text);
    utter_status status = utter_completion_write(completion, text, size);
    while (status == UTTER_OK && size)
        status = utter_completion_read(completion, &text, &size);
    utter_completion_free(completion);
    return status == UTTER_OK ? utter_score(model, (int32_t[]){ 7, 8 }, 2, &(float){ 0 }) : status;
}

static utter_status convert_and_use(const char *folder, const char *file)
{
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.threads = 1;
    utter_model *model;
    TRY(utter_convert(folder, NULL, file));
    TRY(utter_model_open(file, &options, &model));
    const utter_status status = complete_and_score(model);
    utter_model_close(model);
    return status;
}

static void text_models_survive_every_failure(void **state)
{
    (void)state;
    const char *folder = tiny_checkpoint("neox", "parallel"), *file = scratch_path("tiny.gguf");
    for (long n = 1;; n++) {
        calls = 0;
        failing_call = n;
        const utter_status status = convert_and_use(folder, file);
        failing_call = 0;
        if (calls < n) {
            require(status == UTTER_OK && n > 100);
            return;
        }
        if (status != UTTER_ENOMEM)
            fail_test("call %ld: status %d, %s", n, status, utter_last_error());
    }
}

static utter_status code_both_ways(const char *folder, const char *audio, const char *array)
{
    const utter_model_options options = { sizeof options, .threads = 1 };
    utter_model *model;
    TRY(utter_check_file(audio, array, NULL, &(uint32_t){ 0 }, &(uint32_t){ 0 }));
    TRY(utter_model_open(folder, &options, &model));
    utter_status status = utter_code_file(model, audio, array, NULL);
    if (status == UTTER_OK) status = utter_code_file(model, array, audio, NULL);
    utter_model_close(model);
    return status;
}

static void codecs_survive_every_failure(void **state)
{
    (void)state;
    const char *folder = tiny_checkpoint("dac", "small");
    const char *audio = scratch_path("a.wav"), *array = scratch_path("a.npy");
    save_audio(audio, random_rows(1, 100, 1, 1), 8000);
    for (long n = 1;; n++) {
        calls = 0;
        failing_call = n;
        const utter_status status = code_both_ways(folder, audio, array);
        failing_call = 0;
        if (calls < n) {
            require(status == UTTER_OK && n > 100);
            return;
        }
        if (status != UTTER_ENOMEM)
            fail_test("call %ld: status %d, %s", n, status, utter_last_error());
    }
}

static utter_status speak_as(const utter_model *model, const utter_voice *cloned, const char *codes)
{
    const utter_speak_options options =
        SPEAKING(.speed = 2, .seed = 1, .flags = UTTER_SPEAK_PATIENT, .cloned = cloned,
                 .codes_file = codes, .settings = LIST("max_tokens=20"));
    utter_stream *stream;
    TRY(utter_speak(model, "[S2] One.\n\n* * *\n\nTwo.", &options, &stream));
    utter_status status = UTTER_OK;
    for (size_t count = 1; status == UTTER_OK && count;)
        status = utter_stream_read(stream, (float[4096]){ 0 }, 4096, &count);
    utter_stream_free(stream);
    return status;
}

static utter_status clone_and_speak(const char *const *paths)
{
    const utter_model_options options = { sizeof options, .threads = 1, .parts = LIST(paths[1]) };
    utter_model *model;
    utter_voice *made = NULL, *saved = NULL;
    TRY(utter_model_open(paths[0], &options, &model));
    utter_status status = utter_voice_open(model, LIST(paths[2]), "Ah.", &made);
    if (status == UTTER_OK) status = utter_voice_save(made, paths[3]);
    if (status == UTTER_OK) status = utter_voice_open(model, LIST(paths[3]), NULL, &saved);
    if (status == UTTER_OK) status = speak_as(model, saved, paths[4]);
    utter_voice_free(made);
    utter_voice_free(saved);
    utter_model_close(model);
    return status;
}

/* The cache of packed weights does without memory that it cannot have. */
static void dia_survives_every_failure(void **state)
{
    (void)state;
    const char *const *paths = LIST(tiny_dia("small"), dac_part("small"), scratch_path("clip.wav"),
                                    scratch_path("a.voice"), scratch_path("said.npy"));
    save_audio(paths[2], random_rows(1, 100, 1, 1), 8000);
    setenv("UTTER_CACHE", scratch_path("packed"), 1);
    for (long n = 1;; n++) {
        calls = 0;
        failing_call = n;
        const utter_status status = clone_and_speak(paths);
        failing_call = 0;
        if (calls < n) {
            require(status == UTTER_OK && n > 100);
            return;
        }
        if (status != UTTER_ENOMEM && status != UTTER_OK)
            fail_test("call %ld: status %d, %s", n, status, utter_last_error());
    }
}

static utter_status read_documents(const utter_model *model, const char *const *paths)
{
    static const char *const texts[] = { "- A **1** [b](c)", "No. 1", "# A\n1. b &amp; <p>c",
                                         "<ol><li>a 1</ol>",
                                         "<speak><sub alias='a'>b</sub><break/>1</speak>" };
    utter_lexicon *lexicon = NULL;
    utter_book *book = NULL;
    utter_recording *recording = NULL;
    buffer words = { 0 };
    utter_status status = utter_lexicon_open(paths[0], &lexicon);
    for (size_t i = 0; status == UTTER_OK && i < COUNT_OF(texts); i++)
        status = try_reading((byte_string){ texts[i], strlen(texts[i]) },
                             SPEAKING(.markup = i, .lexicon = lexicon), SIZE_MAX, &words);
    if (status == UTTER_OK) status = utter_book_open(paths[1], &book);
    if (status == UTTER_OK) status = utter_recording_open(model, book, paths[2], NULL, &recording);
    utter_recording_free(recording);
    utter_book_close(book);
    utter_lexicon_free(lexicon);
    buffer_free(&words);
    return status;
}

static void documents_survive_every_failure(void **state)
{
    (void)state;
    utter_model *model = open_model(voice, 1, UTTER_PRECISION_AUTO);
    const char *const *paths =
        LIST(write_text("lexicon", "a = b"),
             write_book(scratch_path("a.epub"), LIST("<h1>Ebb</h1>")), scratch_path("book"));
    assert_ok(read_documents(model, paths)); /* What the process keeps is made here. */
    for (long n = 1;; n++) {
        calls = 0;
        failing_call = n;
        const utter_status status = read_documents(model, paths);
        failing_call = 0;
        if (calls < n) {
            require(status == UTTER_OK && n > 100);
            break;
        }
        if (status != UTTER_ENOMEM)
            fail_test("call %ld: status %d, %s", n, status, utter_last_error());
    }
    utter_model_close(model);
}

/* Once it has met each sentence, a stream asks for nothing more than a few lines of text. */
static void memory_does_not_grow_with_the_text(void **state)
{
    (void)state;
    utter_model *model = open_model(voice, 2, UTTER_PRECISION_AUTO);
    utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
    options.settings = (const char *[]){ "noise_w=0", NULL };
    utter_stream *stream;
    assert_ok(utter_stream_open(model, &options, &stream));
    for (int line = 0; line < 100; line++) {
        if (line == 5) largest_request = 0;
        static const char text[] = "Keep rowing. Yes.\n";
        float samples[4096];
        size_t count;
        assert_ok(utter_stream_write(stream, text, sizeof text - 1));
        utter_status status;
        while ((status = utter_stream_read(stream, samples, COUNT_OF(samples), &count)) == UTTER_OK)
            require(count > 0);
        assert_int_equal(status, UTTER_NEED_TEXT);
    }
    assert_in_range(largest_request, 0, 512);
    utter_stream_free(stream);
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_survives_every_failure),
        cmocka_unit_test(speaking_survives_every_failure),
        cmocka_unit_test(text_models_survive_every_failure),
        cmocka_unit_test(codecs_survive_every_failure),
        cmocka_unit_test(dia_survives_every_failure),
        cmocka_unit_test(documents_survive_every_failure),
        cmocka_unit_test(memory_does_not_grow_with_the_text),
    };
    voice = tiny_voice("speakers");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
