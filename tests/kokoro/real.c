/* The published weights against onnxruntime, and the fast precisions against f32. Built once for
 * each VOICE: "drawn" is random, and the others come from the hub or from the folder that
 * UTTER_TEST_VOICES names. tests/reference/kokoro_real.py has the same constants. */
#include <stdlib.h>
#include <string.h>

#include "kokoro/run.h"
#include "load/model.h"
#include "models/kokoro/speech.h"
#include "support/published.h"

#define PHONEMES "ðə fˈɛɹi lˈɛft ˈɜɹli."

/* onnxruntime keeps the source's phase in f32, where it has only a few digits after the point. */
enum { SOUND_LEAST_DB = 50, SIGNAL_LEAST_DB = 30 };

static const char *model;
static rows voice, exact;

/* A random style serves where no voice can be had, but its sound is not speech. */
static bool is_published(void)
{
    return strcmp(VOICE, "drawn") != 0;
}

static void f32_matches_onnxruntime(void **state)
{
    (void)state;
    kokoro_run *r = open_run(model, ALL_F32);
    plan(r, PHONEMES, voice, 1);
    const double signal = assert_close("signal", rows_of(case_stage("kokoro", VOICE, "signal", 0)),
                                       every(source_signal(r, 0), 0, STEP), SIGNAL_LEAST_DB);
    const double sound = assert_matches(r, VOICE, 0, SOUND_LEAST_DB);
    print_message("%s, f32: source %.1f dB, sound %.1f dB\n", VOICE, signal, sound);
    exact = own_sound(r, 1);
    close_run(r);
}

static void compare_with_f32(const char *what, const char *path, utter_precision precision)
{
    utter_model *m = open_model(path, 2, precision);
    kokoro_run r = { .network = ((const kokoro *)m->speech)->network };
    assert_ok(kokoro_utterance_init(&r.utterance, &r.network, NULL));
    plan(&r, PHONEMES, voice, 1);
    const rows sound = own_sound(&r, 1);
    kokoro_utterance_free(&r.utterance);
    print_message("%s, %s (%s): %.1f dB on magnitudes\n", VOICE, what, utter_model_precision(m),
                  assert_sounds_alike(what, exact, sound, AUTO_LEAST_DB));
    utter_model_close(m);
}

static void q16_stays_close(void **state)
{
    (void)state;
    compare_with_f32("q16", model, UTTER_PRECISION_Q16);
}

static void auto_stays_close_even_after_conversion(void **state)
{
    (void)state;
    const char *converted = scratch_path("kokoro.gguf");
    assert_ok(utter_convert(model, NULL, converted));
    compare_with_f32("converted", converted, UTTER_PRECISION_AUTO);
}

/* Some frame's changes are nearly as large as its samples. */
static bool hisses(const float *samples, int frames)
{
    for (int frame = 0; frame < frames; frame++) {
        double squares = 0, changes = 0;
        for (int i = 0; i < KOKORO_FRAME; i++, samples++)
            squares += pow(*samples, 2), changes += pow(samples[1] - *samples, 2);
        if (changes > squares / 2 && squares > 1e-3) return true;
    }
    return false;
}

static void speech_starts_at_once_and_words_are_marked_where_they_sound(void **state)
{
    (void)state;
    utter_model *m = open_model(model, 2, UTTER_PRECISION_AUTO);
    const uint64_t flags = UTTER_SPEAK_MARKS | UTTER_SPEAK_VOICE_FILES;
    utter_speak_options o =
        SPEAKING(.voice = save_voice(VOICE ".bin", voice), .flags = flags, .seed = 1);
    for (int slowness = 1; slowness <= 2; slowness++) {
        utter_stream *stream;
        clip sound = { 0 };
        o.speed = 1 / (float)slowness;
        assert_ok(utter_speak(m, "Sam saw Sue.", &o, &stream));
        assert_ok(read_stream(stream, 4096, &sound));
        utter_stream_mark(stream);
        for (int i = 0; i < 3; i++) {
            const utter_mark *word = utter_stream_mark(stream);
            require(i > 0 || word->start <= 2u * KOKORO_FRAME * slowness);
            require(hisses(sound.samples + word->start, 4 * slowness));
        }
        free(sound.samples);
        utter_stream_free(stream);
    }
    utter_model_close(m);
}

static rows read_voice(void)
{
    if (!is_published()) return drawn_voice(VOICE_SEED, 0.1f);
    const char *folder = getenv("UTTER_TEST_VOICES");
    const buffer file = read_file(
        folder ? KEPT("%s/" VOICE ".bin", folder)
               : fetch_or_skip(KOKORO_REPO, "voices/" VOICE ".bin",
                               "compare this voice; UTTER_TEST_VOICES may name its folder"));
    require(file.size == sizeof(kokoro_voice));
    return (rows){ { keep_until_exit(file.data) }, KOKORO_MOST_SYMBOLS, KOKORO_STYLE };
}

int main(void)
{
    voice = read_voice();
    model = fetch_or_skip(KOKORO_REPO, "onnx/model.onnx", "compare it with onnxruntime");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_matches_onnxruntime),
        cmocka_unit_test(q16_stays_close),
    };
    const struct CMUnitTest of_speech[] = {
        cmocka_unit_test(auto_stays_close_even_after_conversion),
        cmocka_unit_test(speech_starts_at_once_and_words_are_marked_where_they_sound),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures + (is_published() ? cmocka_run_group_tests(of_speech, NULL, NULL) : 0);
}
