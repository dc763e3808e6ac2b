/* Fails the Nth allocation, mapping or thread start for every N, and counts what a long text
 * allocates. */
#include <stdlib.h>
#include <string.h>

#include "dia/tiny_dia.h"
#include "documents/epubs.h"
#include "stress/faults.h"
#include "support/speech.h"
#include "support/tiny_checkpoint.h"
#include "support/tiny_voice.h"

static const char *voice;
static utter_model *piper;

static int failures_of(utter_status (*attempt)(const void *), const void *user)
{
    return sweep_faults((fault_sweep){ attempt, user, .failure = UTTER_ENOMEM });
}

static double sum; /* of the samples */

static utter_status say_hello(const void *model)
{
    utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
    options.seed = 1;
    options.speed = 4;
    utter_stream *stream;
    TRY(utter_speak(model, "Hi. Oh.", &options, &stream));
    float samples[4096];
    size_t count;
    utter_status status;
    sum = 0;
    while ((status = utter_stream_read(stream, samples, COUNT_OF(samples), &count)) == UTTER_OK &&
           count)
        for (size_t i = 0; i < count; i++)
            sum += samples[i];
    utter_stream_free(stream);
    return status;
}

static utter_status open_and_close(const void *path)
{
    const utter_model_options options = { sizeof options, .threads = 2 };
    utter_model *model;
    const utter_status status = utter_model_open(path, &options, &model);
    utter_model_close(model);
    return status;
}

static void opening_survives_every_failure(void **state)
{
    (void)state;
    assert_ok(open_and_close(voice)); /* The process keeps its sockets to espeak-ng. */
    require(failures_of(open_and_close, voice) > 100);
}

static void speaking_survives_every_failure(void **state)
{
    (void)state;
    utter_model *model = open_model(voice, 1, UTTER_PRECISION_AUTO);
    assert_ok(say_hello(model));
    const double want = sum;
    require(failures_of(say_hello, model) > 20 && sum == want);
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

static utter_status convert_and_use(const void *user)
{
    const char *const *paths = user, *folder = paths[0], *file = paths[1];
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
    require(failures_of(convert_and_use, LIST(folder, file)) > 100);
}

static utter_status code_both_ways(const void *user)
{
    const char *const *paths = user, *folder = paths[0], *audio = paths[1], *array = paths[2];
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
    require(failures_of(code_both_ways, LIST(folder, audio, array)) > 100);
}

static void measuring_survives_every_failure(void **state)
{
    (void)state;
    const char *folder = tiny_checkpoint("neox", "parallel");
    const int unmeasured = failures_of(open_and_close, folder);
    unsetenv("UTTER_MIX");
    require(failures_of(open_and_close, folder) > unmeasured);
    setenv("UTTER_MIX", "fastest", 1);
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

static utter_status clone_and_speak(const void *user)
{
    const char *const *paths = user;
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
    require(sweep_faults((fault_sweep){ clone_and_speak, paths, UTTER_ENOMEM, .may_cope = true }) >
            100);
    setenv("UTTER_CACHE", "off", 1);
}

static utter_status read_documents(const void *user)
{
    const char *const *paths = user;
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
    if (status == UTTER_OK) status = utter_recording_open(piper, book, paths[2], NULL, &recording);
    utter_recording_free(recording);
    utter_book_close(book);
    utter_lexicon_free(lexicon);
    buffer_free(&words);
    return status;
}

static void documents_survive_every_failure(void **state)
{
    (void)state;
    piper = open_model(voice, 1, UTTER_PRECISION_AUTO);
    const char *const *paths =
        LIST(write_text("lexicon", "a = b"),
             write_book(scratch_path("a.epub"), LIST("<h1>Ebb</h1>")), scratch_path("book"));
    assert_ok(read_documents(paths)); /* What the process keeps is made here. */
    require(failures_of(read_documents, paths) > 100);
    utter_model_close(piper);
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
        if (line == 5) take_largest_request();
        static const char text[] = "Keep rowing. Yes.\n";
        float samples[4096];
        size_t count;
        assert_ok(utter_stream_write(stream, text, sizeof text - 1));
        utter_status status;
        while ((status = utter_stream_read(stream, samples, COUNT_OF(samples), &count)) == UTTER_OK)
            require(count > 0);
        assert_int_equal(status, UTTER_NEED_TEXT);
    }
    assert_in_range(take_largest_request(), 0, 512);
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
        cmocka_unit_test(measuring_survives_every_failure),
        cmocka_unit_test(dia_survives_every_failure),
        cmocka_unit_test(documents_survive_every_failure),
        cmocka_unit_test(memory_does_not_grow_with_the_text),
    };
    voice = tiny_voice("speakers");
    setenv("UTTER_CACHE", "off", 1);   /* A cache would cope with some of the failures. */
    setenv("UTTER_MIX", "fastest", 1); /* Measuring is slow to sweep, so one test does that. */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
