/* A voice as one GGUF file: what it keeps, what is refused, and that old files still open. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "piper/run.h"
#include "support/tiny_voice.h"

#include "nn/net.h"

#define SAMPLE_OF_VERSION_1 TESTS_DIR "/data/piper/medium.v1.gguf" /* "medium" at q16 */

/* Rounding to p significant bits leaves a weight about 6p + 7 dB above its error: 73 for F16 and 55
 * for BF16. The errors of at most 120 layers add in power, which costs 21 dB. */
enum { F16_LEAST_DB = 52, BF16_LEAST_DB = 34 };

static const char *const VOICES[] = { "medium", "high", "speakers" };

static const char *converted(const char *from, utter_precision precision)
{
    const char *path = scratch_path("%s.%d.gguf", base_name(from), precision);
    assert_ok(convert_voice(from, precision, NULL, path));
    return path;
}

/* With noise, and by the last speaker's name if there are several. */
static clip speak_from(const char *path, utter_precision precision)
{
    utter_model *model = open_model(path, 1, precision);
    utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
    options.seed = 1;
    options.flags = UTTER_SPEAK_PHONEMES;
    options.voice = strstr(base_name(path), "speakers") ? "cedar" : NULL;
    const clip speech = speak(model, "tˈɛst", &options);
    utter_model_close(model);
    return speech;
}

static bool files_equal(const char *first, const char *second)
{
    buffer a = read_file(first), b = read_file(second);
    const bool equal = a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
    buffer_free(&a);
    buffer_free(&b);
    return equal;
}

static void f32_gives_the_same_samples(void **state)
{
    (void)state;
    for (size_t k = 0; k < COUNT_OF(VOICES); k++) {
        const char *onnx = tiny_voice(VOICES[k]), *gguf = converted(onnx, UTTER_PRECISION_F32);
        for (utter_precision run = UTTER_PRECISION_AUTO; run <= UTTER_PRECISION_Q16; run++) {
            const clip want = speak_from(onnx, run), got = speak_from(gguf, run);
            require(want.count > 0 && clips_equal(want, got));
            free(want.samples);
            free(got.samples);
        }
    }
}

/* All before the flow must be exactly as from the .onnx, and the sound near the maker's. */
static void expect_stages(const char *path, const char *voice, double least_db)
{
    const utterance_options options = {
        .speaker = (int32_t)piper_stage(voice, "noisy", "speaker").values[0],
        .draw = draw_stored,
        .user = (void *)voice,
    };
    vits models[] = { load_vits(path, ALL_F32), load_vits(tiny_voice(voice), ALL_F32) };
    utterance u[2];
    const clip got = run_like_reference(&u[0], &models[0], voice, "noisy", options);
    free(run_like_reference(&u[1], &models[1], voice, "noisy", options).samples);

    const reference m = piper_stage(voice, "noisy", "m");
    assert_memory_equal(u[0].prior, u[1].prior, 2 * m.count * sizeof(float));
    assert_memory_equal(u[0].log_frames, u[1].log_frames, m.rows * sizeof(float));
    require(durations_equal(&u[0], voice, "noisy"));

    const reference audio = piper_stage(voice, "noisy", "audio");
    assert_int_equal(got.count, audio.count);
    const double db = snr_db(audio.values, got.samples, got.count);
    print_message("%s: %.1f dB\n", base_name(path), db);
    require(db >= least_db);
    free(got.samples);
    for (int i = 0; i < 2; i++) {
        utterance_free(&u[i]);
        close_vits(&models[i]);
    }
}

static void expect_types(const char *path, weight_type kernels)
{
    static const struct {
        const char *name;
        bool rounded;
    } tensors[] = {
        { "flow.flows.0.pre.weight", true }, { "dec.ups.0.weight", true },
        { "dec.ups.0.bias", false },         { "enc_p.emb.weight", false },
        { "enc_p.proj.weight", false },      { "dp.flows.3.pre.weight", false },
    };
    weight_file *file;
    assert_ok(weights_open(path, &file));
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        const weight *w = weights_find(file, tensors[i].name);
        require(w && w->type == (tensors[i].rounded ? kernels : WEIGHT_F32));
    }
    weights_close(file);
}

static void sixteen_bits_keep_the_durations(void **state)
{
    (void)state;
    for (size_t k = 0; k < COUNT_OF(VOICES); k++) {
        const char *onnx = tiny_voice(VOICES[k]), *f16 = converted(onnx, UTTER_PRECISION_Q16);
        const char *bf16 = converted(onnx, UTTER_PRECISION_BF16);
        expect_types(f16, WEIGHT_F16);
        expect_types(bf16, WEIGHT_BF16);
        expect_stages(f16, VOICES[k], F16_LEAST_DB);
        expect_stages(bf16, VOICES[k], BF16_LEAST_DB);
        require(files_equal(converted(onnx, UTTER_PRECISION_AUTO), f16));
    }
}

static void a_converted_file_converts(void **state)
{
    (void)state;
    const char *onnx = tiny_voice("speakers"), *f32 = converted(onnx, UTTER_PRECISION_F32);
    for (utter_precision p = UTTER_PRECISION_AUTO; p <= UTTER_PRECISION_Q16; p++)
        require(files_equal(converted(f32, p), converted(onnx, p)));
    const char *bf16 = converted(onnx, UTTER_PRECISION_BF16);
    require(files_equal(converted(bf16, UTTER_PRECISION_AUTO), bf16));
}

static void version_1_still_opens(void **state)
{
    (void)state;
    expect_stages(SAMPLE_OF_VERSION_1, "medium", F16_LEAST_DB);
    const clip want = speak_from(tiny_voice("medium"), UTTER_PRECISION_F32);
    const clip got = speak_from(SAMPLE_OF_VERSION_1, UTTER_PRECISION_F32);
    assert_int_equal(got.count, want.count);
    require(snr_db(want.samples, got.samples, got.count) >= F16_LEAST_DB);
    free(want.samples);
    free(got.samples);
}

static uint32_t sample_rate_of(const char *path, const char *part)
{
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.parts = (const char *[]){ part, NULL };
    utter_model *model;
    assert_ok(utter_model_open(path, &options, &model));
    const uint32_t rate = utter_model_sample_rate(model);
    utter_model_close(model);
    return rate;
}

static void a_replaced_config_wins(void **state)
{
    (void)state;
    const char *gguf = converted(tiny_voice("speakers"), UTTER_PRECISION_AUTO);
    const name part = named("config=%s.json", tiny_voice("medium"));
    assert_int_equal(sample_rate_of(gguf, NULL), 16000);
    assert_int_equal(sample_rate_of(gguf, part.text), 22050);

    const char *path = scratch_path("replaced.gguf");
    assert_ok(convert_voice(gguf, UTTER_PRECISION_AUTO, part.text, path));
    assert_int_equal(sample_rate_of(path, NULL), 22050);
}

static utter_status try_opening(const char *path)
{
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.threads = 1;
    utter_model *model;
    const utter_status status = utter_model_open(path, &options, &model);
    utter_model_close(model);
    return status;
}

/* A copy in which `bytes` start `offset` bytes after the start of the first `text`. */
static const char *patched(const char *from, const char *text, size_t offset, const void *bytes,
                           size_t size)
{
    buffer file = read_file(from);
    char *found = memmem(file.data, file.size, text, strlen(text));
    require(found);
    memcpy(found + offset, bytes, size);
    const char *path = scratch_path("patched.gguf");
    write_file(path, file.data, file.size);
    buffer_free(&file);
    return path;
}

static void missing_keys_and_tensors_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "piper.config", "no key piper.config" },
        { "{\"audio\"", "no JSON in piper.config" },
        { "sample_rate", "audio.sample_rate" },
        { "piper.duration_scale", "no scale for its durations" },
        { "dec.ups.1.weight.stride", "key dec.ups.1.weight.stride" },
        { "dec.resblocks.2.convs.1.weight.dilation", "convs.1.weight.dilation" },
        { "enc_p.emb.weight", "no tensor enc_p.emb.weight" },
        { "emb_g.weight", "no tensor emb_g.weight" },
        { "dp.flows.0.m", "no tensor dp.flows.0.m" },
        { "flow.flows.0.post.weight", "no tensor flow.flows.0.post.weight" },
        { "dec.ups.2.bias", "no tensor dec.ups.2.bias" },
    };
    const char *gguf = converted(tiny_voice("speakers"), UTTER_PRECISION_AUTO);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(try_opening(patched(gguf, cases[i][0], 0, "#", 1)), UTTER_EFORMAT,
                     cases[i][1]);
}

static void wrong_values_are_named(void **state)
{
    (void)state;
    enum { U32 = 4, I32 = 5, F32 = 6 }; /* GGUF's codes, one of which follows each key */
    static const struct {
        const char *key;
        struct {
            uint32_t type;
            union {
                int32_t whole;
                float real;
            };
        } value;
        const char *words;
    } cases[] = {
        { "dec.ups.0.weight.stride", { U32, .whole = 0 }, "no valid key" },
        { "dec.ups.0.weight.stride", { U32, .whole = -1 }, "no valid key" },
        { "dec.ups.0.weight.stride", { I32, .whole = -8 }, "no valid key" },
        { "dec.ups.0.weight.stride", { F32, .real = 8.5f }, "no valid key" },
        { "dec.ups.0.weight.stride", { F32, .real = NAN }, "no valid key" },
        { "dec.ups.0.weight.stride", { U32, .whole = 18 }, "unusual kernel" },
        { "dec.conv_pre.weight.stride", { U32, .whole = 2 }, "unusual kernel" },
        { "dec.conv_pre.weight.dilation", { U32, .whole = 65536 }, "unusual kernel" },
        { "piper.duration_scale", { F32, .real = INFINITY }, "no scale" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(try_opening(patched(SAMPLE_OF_VERSION_1, cases[i].key, strlen(cases[i].key),
                                         &cases[i].value, sizeof cases[i].value)),
                     UTTER_EFORMAT, cases[i].words);

    const char *key = "utter.format_version";
    assert_fails(try_opening(patched(SAMPLE_OF_VERSION_1, key, strlen(key) + 4, "\xFF", 1)),
                 UTTER_EUNSUPPORTED, "later utter");
}

/* The cuts come closer together towards the header. Only the last tensor's padding can be spared.
 */
static void a_cut_file_is_refused(void **state)
{
    (void)state;
    const char *path = scratch_path("cut.gguf");
    buffer file = read_file(SAMPLE_OF_VERSION_1);
    write_file(path, file.data, file.size);
    for (size_t size = file.size - 32; size >= 4; size -= size / 32 + 1) {
        require(truncate(path, (off_t)size) == 0);
        assert_fails(try_opening(path), UTTER_EFORMAT, "cut off");
    }
    buffer_free(&file);
}

/* An f32 file with a value that is past the range of F16, which shows only while writing. */
static const char *voice_with_huge_weight(void)
{
    const char *path = converted(tiny_voice("medium"), UTTER_PRECISION_F32);
    buffer file = read_file(path);
    memcpy(file.data + file.size - 32, &(float){ 1e6f }, sizeof(float));
    write_file(path, file.data, file.size);
    buffer_free(&file);
    return path;
}

static void a_failure_leaves_no_file(void **state)
{
    (void)state;
    const char *folder = scratch_path("out"), *to = scratch_path("out/voice.gguf");
    require(mkdir(folder, 0700) == 0);
    const char *onnx = tiny_voice("medium");
    const name other = named("config=%s.json", tiny_voice("speakers"));
    const name absent = named("config=%s.none", onnx);
    const utter_precision q16 = UTTER_PRECISION_Q16;

    assert_fails(convert_voice(onnx, UTTER_PRECISION_Q8, NULL, to), UTTER_EUNSUPPORTED, "8-bit");
    assert_fails(convert_voice(onnx, UTTER_PRECISION_Q4, NULL, to), UTTER_EUNSUPPORTED, "4-bit");
    assert_fails(convert_voice(onnx, q16, other.text, to), UTTER_EFORMAT, "lacks");
    assert_fails(convert_voice(onnx, q16, absent.text, to), UTTER_ENOTFOUND, "onnx.none");
    assert_fails(
        convert_voice(patched(SAMPLE_OF_VERSION_1, "dec.ups.2.bias", 0, "#", 1), q16, NULL, to),
        UTTER_EFORMAT, "no tensor");
    assert_fails(convert_voice(voice_with_huge_weight(), q16, NULL, to), UTTER_EINVAL,
                 "dec.conv_post.weight");
    require(rmdir(folder) == 0); /* only if it is empty */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_gives_the_same_samples),
        cmocka_unit_test(sixteen_bits_keep_the_durations),
        cmocka_unit_test(a_converted_file_converts),
        cmocka_unit_test(version_1_still_opens),
        cmocka_unit_test(a_replaced_config_wins),
        cmocka_unit_test(missing_keys_and_tensors_are_named),
        cmocka_unit_test(wrong_values_are_named),
        cmocka_unit_test(a_cut_file_is_refused),
        cmocka_unit_test(a_failure_leaves_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
