/* A tiny model with random weights against the vocos package, from tests/reference/vocos_tiny.py.
 * It has latents of 6 channels, codebooks of 16 entries, and two blocks of 12 channels.
 *
 *   sumK, codesK   the latents and the audio of 6 frames of K random codes
 *   audioN         from N frames of random latents, at 6 kbit/s */
#include "support/codec_damage.h"
#include "support/tiny_checkpoint.h"

#include "codecs/vocos/vocos.h"
#include "nn/net.h"

/* f32 rounding leaves about 120 dB. */
#define LEAST_DB 90

static const codec_run FROM_CODES = { STEP_DEQUANTISE, .last = STEP_DECODE };
static const codec_run FROM_LATENTS = { STEP_DECODE, STEP_DECODE, "bandwidth", .value = 6 };

static codec_files files_at(const char *path, utter_precision precision)
{
    return (codec_files){ &VOCOS_FAMILY, { path }, .precision = precision };
}

static codec_files tiny(utter_precision precision)
{
    return files_at(tiny_file("vocos", "tiny", "model.safetensors"), precision);
}

static rows stage(name stage_name)
{
    return rows_of(reference_stage("vocos", "tiny", stage_name.text));
}

static rows codes(int codebooks)
{
    return random_codes(31, 6, codebooks, 16);
}

static rows decode_with(codec_files files)
{
    return run_files(files, FROM_CODES, codes(8));
}

static void check_against_reference(codec_files files)
{
    test_codec c = open_codec(files);
    for (int k = 2; k <= 16; k *= 2) {
        const rows sum =
            run_codec(&c, (codec_run){ STEP_DEQUANTISE, .last = STEP_DEQUANTISE }, codes(k));
        const rows audio = run_codec(&c, FROM_CODES, codes(k));
        assert_close("latents", stage(named("sum%d", k)), sum, LEAST_DB);
        assert_close("audio from codes", stage(named("codes%d", k)), audio, LEAST_DB);

        codec_run run = { STEP_DECODE, STEP_DECODE, k < 16 ? "bandwidth" : NULL,
                          .value = 0.75 * k };
        require(rows_equal(audio, run_codec(&c, run, sum)));
    }
    for (int frames = 1; frames <= 8; frames++)
        assert_close("audio from latents", stage(named("audio%d", frames)),
                     run_codec(&c, FROM_LATENTS, random_rows(32, frames, 6, 1)), LEAST_DB);
    close_codec(&c);
}

static void f32_matches_the_package_at_every_level(void **state)
{
    (void)state;
    for (int level = 0; use_cpu_level(level); level++)
        check_against_reference(tiny(UTTER_PRECISION_F32));
}

static void streamed_equals_whole(void **state)
{
    (void)state;
    assert_streams_exactly(tiny(UTTER_PRECISION_F32), FROM_CODES, random_codes(1, 150, 4, 16));
    assert_streams_exactly(tiny(UTTER_PRECISION_Q16), FROM_CODES, random_codes(1, 150, 4, 16));
    for (size_t frames = 1; frames <= 12; frames++)
        assert_streams_exactly(tiny(UTTER_PRECISION_F32), FROM_LATENTS,
                               random_rows(1, frames, 6, 1));
}

static void auto_keeps_16_bits_and_others_can_be_asked_for(void **state)
{
    (void)state;
    const rows f32 = decode_with(tiny(UTTER_PRECISION_F32));
    const double q16_db = on_ggml() ? 54 : 60; /* Half floats have a bit or two less. */
    assert_sounds_alike("auto", f32, decode_with(tiny(UTTER_PRECISION_AUTO)), q16_db);
    require(assert_sounds_alike("q16", f32, decode_with(tiny(UTTER_PRECISION_Q16)), q16_db) < 110);
    require(assert_sounds_alike("bf16", f32, decode_with(tiny(UTTER_PRECISION_BF16)), 30) < 60);
    test_codec c;
    assert_fails(try_open_codec(tiny(UTTER_PRECISION_Q8), &c), UTTER_EUNSUPPORTED, "8-bit");
    assert_fails(try_open_codec(tiny(UTTER_PRECISION_Q4), &c), UTTER_EUNSUPPORTED, "4-bit");
}

static void it_has_the_two_steps_back_and_each_loads_alone(void **state)
{
    (void)state;
    test_codec all = open_codec(tiny(UTTER_PRECISION_AUTO));
    assert_int_equal(all.model->steps, STEP_BIT(STEP_DEQUANTISE) | STEP_BIT(STEP_DECODE));
    rows x = codes(16);
    for (codec_step step = STEP_DEQUANTISE; step < STEP_COUNT; step++) {
        codec_files files = tiny(UTTER_PRECISION_AUTO);
        files.steps = STEP_BIT(step);
        test_codec one = open_codec(files);
        const codec *c = one.model;
        require(c->steps == files.steps && c->sample_rate == 24000 && c->channels == 1);
        require(c->hop == 320 && c->latent_width == 6 && c->frames_per_code == 1);
        require(c->codebooks == 16 && c->entries == 16);
        x = run_codec(&one, (codec_run){ step, .last = step }, x);
        close_codec(&one);
    }
    require(rows_equal(x, run_codec(&all, FROM_CODES, codes(16))));
    close_codec(&all);
}

static void wrong_requests_are_refused(void **state)
{
    (void)state;
    test_codec c = open_codec(tiny(UTTER_PRECISION_AUTO));
    rows out;
    for (int k = 1; k < 16; k += 2)
        assert_fails(try_run_codec(&c, FROM_CODES, codes(k), &out), UTTER_EFORMAT,
                     "decodes 2, 4, 8 or 16 codebooks");
    assert_fails(try_run_codec(&c, FROM_CODES, codes(32), &out), UTTER_EINVAL, "use 1 to 16");
    codec_run run = FROM_LATENTS;
    run.value = 6.1;
    assert_fails(try_run_codec(&c, run, random_rows(1, 2, 6, 1), &out), UTTER_EINVAL,
                 "no bandwidth of 6.1");
    assert_int_equal(run_codec(&c, FROM_CODES, first_rows(codes(2), 0)).count, 0);
    close_codec(&c);
}

static void the_makers_file_is_recognised_and_gives_the_same(void **state)
{
    (void)state;
    const tensor_set e = tiny_tensors("vocos", "tiny");
    const char *path = save_tensors(e, "pytorch_model.bin");
    require(is_recognised(&VOCOS_FAMILY, path));
    require(!is_recognised(&VOCOS_FAMILY, tiny_file("encodec", "odd", "model.safetensors")));
    require(rows_equal(decode_with(tiny(0)), decode_with(files_at(path, 0))));
}

static void converted_files_give_the_same(void **state)
{
    (void)state;
    const char *path = scratch_path("vocos.gguf");
    const rows want = decode_with(tiny(UTTER_PRECISION_F32));
    assert_ok(convert_codec(tiny(UTTER_PRECISION_AUTO), path));
    require(rows_equal(want, decode_with(files_at(path, UTTER_PRECISION_F32))));
    assert_ok(convert_codec(tiny(UTTER_PRECISION_Q16), path));
    require(assert_sounds_alike("F16", want, decode_with(files_at(path, 0)), 50) < 110);
    assert_fails(convert_codec(tiny(UTTER_PRECISION_Q8), path), UTTER_EUNSUPPORTED, "8-bit");

    check_against_reference(files_at(TESTS_DIR "/data/vocos/tiny.v1.gguf", UTTER_PRECISION_F32));
}

static void damaged_and_other_files_are_refused(void **state)
{
    (void)state;
    tensor_set e = tiny_tensors("vocos", "tiny");
    assert_every_tensor_is_checked(&VOCOS_FAMILY, e, "");

    test_codec c;
    assert_fails(try_open_codec(files_at(tiny_file("encodec", "odd", "model.safetensors"), 0), &c),
                 UTTER_EFORMAT, "lacks Vocos' blocks");
    e = tensors_without(e, "feature_extractor.");
    tensor_named(e, "backbone.norm.scale.weight")->name = "backbone.norm.weight";
    assert_fails(try_open_codec(files_at(save_tensors(e, "mel.bin"), 0), &c), UTTER_EUNSUPPORTED,
                 "for mel spectrograms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_matches_the_package_at_every_level),
        cmocka_unit_test(streamed_equals_whole),
        cmocka_unit_test(auto_keeps_16_bits_and_others_can_be_asked_for),
        cmocka_unit_test(it_has_the_two_steps_back_and_each_loads_alone),
        cmocka_unit_test(wrong_requests_are_refused),
        cmocka_unit_test(the_makers_file_is_recognised_and_gives_the_same),
        cmocka_unit_test(converted_files_give_the_same),
        cmocka_unit_test(damaged_and_other_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
