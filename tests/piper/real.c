/* A published voice against onnxruntime, and its fast precisions against f32. Built once for each
 * VOICE; tests/reference/piper_real.py made the references and has the same constants. */
#include <stdlib.h>
#include <string.h>

#include "piper/run.h"

#include "load/model_files.h"

#define PHONEMES "ðə fˈɛɹi lˈɛft ˈɜːlɪ, dˈɪdənt ɪt?"
enum { SAMPLE_STEP = 7, F32_LEAST_DB = 60, AUTO_LEAST_DB = 30 };

static const char *voice_name(void)
{
    return strcmp(VOICE, "ljspeech") == 0 ? "en_US-ljspeech-medium"
           : strcmp(VOICE, "john") == 0   ? "en_US-john-medium"
                                          : "en_GB-cori-high";
}

static model_files files;

static void draw_uniform(void *user, noise_stage stage, size_t first, size_t count, float *values)
{
    (void)user;
    uint64_t state = stage == NOISE_DURATIONS ? 11 : 12;
    for (size_t i = 0; i < first; i++)
        test_random(&state);
    for (size_t i = 0; i < count; i++)
        values[i] = test_random_float(&state) * (stage == NOISE_DURATIONS ? 3 : 1.75f);
}

static clip run_noisy(const char *path, utter_precision precision)
{
    vits v = load_vits(path, precision);
    utterance u;
    const clip speech =
        run_like_reference(&u, &v, VOICE, "noisy", (utterance_options){ .draw = draw_uniform });
    require(durations_equal(&u, VOICE, "noisy"));
    utterance_free(&u);
    close_vits(&v);
    return speech;
}

static void compare_with_onnxruntime(clip got, const char *run)
{
    assert_int_equal(got.count, piper_stage(VOICE, run, "length").values[0]);
    const reference want = piper_stage(VOICE, run, "some_audio");
    float *some = malloc(want.count * sizeof *some);
    require(some);
    for (size_t i = 0; i < want.count; i++)
        some[i] = got.samples[i * SAMPLE_STEP];
    const double db = snr_db(want.values, some, want.count);
    free(some);
    print_message("%s, %s, f32 against onnxruntime: %.1f dB\n", VOICE, run, db);
    require(db >= F32_LEAST_DB);
}

static void compare_with_f32(clip f32, clip got, const char *what)
{
    assert_int_equal(got.count, f32.count);
    const double db = spectral_snr_db(f32.samples, got.samples, got.count);
    print_message("%s, %s against f32: %.1f dB on magnitudes\n", VOICE, what, db);
    free(got.samples);
    require(db >= AUTO_LEAST_DB);
}

static clip speak_quietly(const char *path, utter_precision precision)
{
    utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
    options.flags = UTTER_SPEAK_RAW | UTTER_SPEAK_PHONEMES;
    options.settings = (const char *[]){ "noise_scale=0", "noise_w=0", "length_scale=1", NULL };

    utter_model *model = open_model(path, 0, precision);
    const clip speech = speak(model, PHONEMES, &options);
    utter_model_close(model);
    return speech;
}

/* A converted file's rounding adds to that of the mix that runs it. */
static void without_noise(void **state)
{
    (void)state;
    const clip f32 = speak_quietly(voice_name(), UTTER_PRECISION_F32);
    compare_with_onnxruntime(f32, "quiet");
    compare_with_f32(f32, speak_quietly(voice_name(), UTTER_PRECISION_AUTO), "quiet, auto");

    const char *path = scratch_path("voice.gguf");
    assert_ok(convert_voice(voice_name(), UTTER_PRECISION_AUTO, NULL, path));
    compare_with_f32(f32, speak_quietly(path, UTTER_PRECISION_AUTO), "quiet, converted");
    free(f32.samples);
}

static void with_injected_noise(void **state)
{
    (void)state;
    const clip f32 = run_noisy(files.paths[0], ALL_F32);
    compare_with_onnxruntime(f32, "noisy");
    compare_with_f32(f32, run_noisy(files.paths[0], UTTER_PRECISION_Q16), "noisy, q16");
    free(f32.samples);
}

int main(void)
{
    const utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    const utter_status status =
        model_files_locate(&files, voice_name(), &options, LOCATE_TO_OPEN, NULL);
    if (status == UTTER_ENETWORK) skip_program(utter_last_error());
    assert_ok(status);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_noise),
        cmocka_unit_test(with_injected_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
