/* Speaking: what a seed fixes, text that arrives in bits, pauses, level, options and cancelling. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "support/speech.h"
#include "support/tiny_voice.h"

#define TEXT "The kettle’s on. Is it?\n\nYes, for tea."
#define SEEDED(...) (&(utter_speak_options){ sizeof(utter_speak_options), .seed = 7, __VA_ARGS__ })
#define SETTINGS(...)                                                                              \
    .settings = (const char *[])                                                                   \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

enum { RATE = 22050 };
static utter_model *model;

static void expect_same(clip want, clip got)
{
    require(clips_equal(want, got));
    free(got.samples);
}

static size_t length_of(const char *text, const utter_speak_options *options)
{
    const clip speech = speak(model, text, options);
    free(speech.samples);
    return speech.count;
}

static void seed_fixes_samples_whatever_the_threads_and_reads(void **state)
{
    (void)state;
    static const size_t read_sizes[] = { 1, 1000, 100000 };
    for (utter_precision p = UTTER_PRECISION_AUTO; p <= UTTER_PRECISION_Q16; p++) {
        clip first = { 0 };
        for (uint32_t threads = 1; threads <= 3; threads++) {
            utter_model *m = open_model(tiny_voice("medium"), threads, p);
            utter_stream *stream;
            clip speech = { 0 };
            assert_ok(utter_speak(m, TEXT, SEEDED(), &stream));
            assert_ok(read_stream(stream, read_sizes[threads - 1], &speech));
            utter_stream_free(stream);
            utter_model_close(m);
            if (threads == 1)
                first = speech;
            else
                expect_same(first, speech);
        }
        free(first.samples);
    }
}

static void *speak_aside(void *result)
{
    *(clip *)result = speak(model, TEXT, SEEDED());
    return NULL;
}

static void seed_fixes_samples_whatever_the_company(void **state)
{
    (void)state;
    const clip alone = speak(model, TEXT, SEEDED());
    pthread_t threads[3];
    clip results[3];
    for (int i = 0; i < 3; i++)
        require(pthread_create(&threads[i], NULL, speak_aside, &results[i]) == 0);
    const clip other =
        speak(model, TEXT, &(utter_speak_options){ sizeof(utter_speak_options), .seed = 8 });
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 3; i++)
        expect_same(alone, results[i]);
    require(!clips_equal(alone, other));
    free(alone.samples);
    free(other.samples);
}

static void a_picked_seed_is_reported(void **state)
{
    (void)state;
    utter_stream *stream;
    clip picked = { 0 };
    assert_ok(utter_speak(model, "Hi.", NULL, &stream));
    assert_ok(read_stream(stream, 4096, &picked));
    utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
    options.seed = utter_stream_seed(stream);
    utter_stream_free(stream);
    expect_same(picked, speak(model, "Hi.", &options));
    free(picked.samples);

    options.seed = 0;
    options.flags = UTTER_SPEAK_SEEDED;
    assert_ok(utter_stream_open(model, &options, &stream));
    assert_int_equal(utter_stream_seed(stream), 0);
    utter_stream_free(stream);
}

static void text_in_bytes_sounds_like_text_in_one(void **state)
{
    (void)state;
    utter_stream *stream;
    clip speech = { 0 };
    assert_ok(utter_stream_open(model, SEEDED(), &stream));
    for (const char *c = TEXT; *c; c++) {
        assert_ok(utter_stream_write(stream, c, 1));
        assert_int_equal(read_stream(stream, 777, &speech), UTTER_NEED_TEXT);
    }
    require(speech.count > 0);
    assert_ok(utter_stream_end(stream));
    assert_fails(utter_stream_write(stream, "x", 1), UTTER_EINVAL, "ended");
    assert_ok(read_stream(stream, 777, &speech));
    utter_stream_free(stream);
    expect_same(speech, speak(model, TEXT, SEEDED()));
    free(speech.samples);
}

static void pauses_follow_the_breaks(void **state)
{
    (void)state;
    const size_t joined = length_of("Go. Stop.", SEEDED(SETTINGS("sentence_silence=0")));
    assert_int_equal(length_of("Go. Stop.", SEEDED()) - joined, RATE / 5);
    assert_int_equal(length_of("Go. Stop.", SEEDED(SETTINGS("sentence_silence=1"))) - joined, RATE);
    assert_int_equal(length_of("Go.\n\nStop.", SEEDED()) - joined, RATE * 3 / 5);
    assert_int_equal(length_of("Go.\n\n* * *\n\nStop.", SEEDED()) - joined, RATE * 7 / 5);
}

static void nothing_to_say(void **state)
{
    (void)state;
    utter_stream *stream;
    assert_fails(utter_speak(model, "", NULL, &stream), UTTER_EEMPTY, "");
    assert_fails(utter_speak(model, "   \n", NULL, &stream), UTTER_EEMPTY, "");
    assert_fails(utter_speak(model, "caf\xE9 noir", NULL, &stream), UTTER_EFORMAT, "UTF-8");
    assert_null(stream);

    clip none = { 0 };
    assert_ok(utter_speak(model, "你好", SEEDED(.flags = UTTER_SPEAK_PHONEMES), &stream));
    assert_fails(read_stream(stream, 4096, &none), UTTER_EFORMAT, "none of the text's symbols");
    utter_stream_free(stream);
    free(none.samples);

    const clip silence = speak(model, "?! …", NULL);
    assert_in_range(silence.count, 1, RATE / 2);
    for (size_t i = 0; i < silence.count; i++)
        require(silence.samples[i] == 0);
    free(silence.samples);
}

static void length_scale_lengthens(void **state)
{
    (void)state;
    const size_t slow = length_of("Hello.", SEEDED(SETTINGS("length_scale=2")));
    require(slow > length_of("Hello.", SEEDED()) * 3 / 2);
}

static void volume_scales_and_never_clips(void **state)
{
    (void)state;
    const clip quiet = speak(model, "Hi.", SEEDED(SETTINGS("volume=0.125")));
    const clip twice = speak(model, "Hi.", SEEDED(SETTINGS("volume=0.25")));
    const clip loud = speak(model, "Hi.", SEEDED(SETTINGS("volume=10")));
    int limited = 0;
    for (size_t i = 0; i < quiet.count; i++) {
        require(twice.samples[i] == 2 * quiet.samples[i] && fabsf(loud.samples[i]) < 1);
        limited += fabsf(quiet.samples[i]) * 80 > 1;
    }
    require(limited > 0);

    const clip raw =
        speak(model, "Hi.", SEEDED(.flags = UTTER_SPEAK_RAW, SETTINGS("volume=0.375")));
    expect_same(twice, raw); /* Raw speech takes a volume, but not the voice's gain of 1.5. */
    free(quiet.samples);
    free(twice.samples);
    free(loud.samples);
}

static void bad_options_are_named(void **state)
{
    (void)state;
    utter_stream *s;
    assert_fails(utter_stream_open(model, SEEDED(.speed = 4.5f), &s), UTTER_EINVAL, "0.25 to 4");
    assert_fails(utter_stream_open(model, SEEDED(.speed = NAN), &s), UTTER_EINVAL, "0.25 to 4");
    assert_fails(utter_stream_open(model, SEEDED(.flags = 1u << 30), &s), UTTER_EINVAL, "flag");
    assert_fails(utter_stream_open(model, SEEDED(.voice = "ash"), &s), UTTER_ENOTFOUND,
                 "one voice");
    assert_fails(utter_stream_open(model, SEEDED(SETTINGS("noise=1")), &s), UTTER_EINVAL,
                 "noise_w");
    static const char *const values[] = { "noise_w",    "noise_w=",    "noise_w=nan",
                                          "noise_w=-1", "noise_w=0,5", "noise_w=2.01" };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_fails(utter_stream_open(model, SEEDED(SETTINGS(values[i])), &s), UTTER_EINVAL,
                     "0 to 2");
    assert_fails(utter_stream_open(NULL, NULL, &s), UTTER_EINVAL, "null");
}

/* A 900-letter word, and digits that spell far more phonemes than a piece may have. */
static void long_runs_are_split_unless_raw(void **state)
{
    (void)state;
    buffer word = { 0 }, digits = { 0 };
    for (int i = 0; i < 450; i++) {
        assert_ok(buffer_printf(&word, "ba"));
        if (i < 12) assert_ok(buffer_printf(&digits, "777777 "));
    }
    const size_t one = length_of("777777", SEEDED(SETTINGS("length_scale=0.1")));
    require(length_of(digits.data, SEEDED(SETTINGS("length_scale=0.1"))) > 10 * one);
    require(length_of(word.data, SEEDED(SETTINGS("length_scale=0.1"),
                                        .flags = UTTER_SPEAK_PHONEMES)) >= 1800 * 256);

    for (int i = 0; i < 300; i++)
        assert_ok(buffer_printf(&digits, "777777 "));
    utter_stream *stream;
    clip speech = { 0 };
    assert_ok(utter_speak(model, digits.data, SEEDED(.flags = UTTER_SPEAK_RAW), &stream));
    assert_fails(read_stream(stream, 4096, &speech), UTTER_ELIMIT, "4000 phonemes");
    utter_stream_free(stream);
    free(speech.samples);
    buffer_free(&word);
    buffer_free(&digits);
}

static void sound_starts_inside_a_sentence_and_cancelling_sticks(void **state)
{
    (void)state;
    static float samples[1 << 20];
    utter_stream *stream;
    size_t count;
    assert_ok(utter_speak(model, TEXT, SEEDED(), &stream));
    assert_ok(utter_stream_read(stream, samples, COUNT_OF(samples), &count));
    assert_in_range(count, 1, length_of("The kettle’s on.", SEEDED()) / 4);

    utter_stream_cancel(stream);
    for (int i = 0; i < 2; i++) {
        error_set("something else");
        assert_fails(utter_stream_read(stream, samples, 10, &count), UTTER_ECANCELLED, "cancelled");
        assert_int_equal(count, 0);
    }
    utter_stream_free(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seed_fixes_samples_whatever_the_threads_and_reads),
        cmocka_unit_test(seed_fixes_samples_whatever_the_company),
        cmocka_unit_test(a_picked_seed_is_reported),
        cmocka_unit_test(text_in_bytes_sounds_like_text_in_one),
        cmocka_unit_test(pauses_follow_the_breaks),
        cmocka_unit_test(nothing_to_say),
        cmocka_unit_test(length_scale_lengthens),
        cmocka_unit_test(volume_scales_and_never_clips),
        cmocka_unit_test(bad_options_are_named),
        cmocka_unit_test(long_runs_are_split_unless_raw),
        cmocka_unit_test(sound_starts_inside_a_sentence_and_cancelling_sticks),
    };
    model = open_model(tiny_voice("medium"), 2, UTTER_PRECISION_AUTO);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failures;
}
