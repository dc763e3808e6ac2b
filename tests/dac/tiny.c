/* Tiny DACs against transformers, and the promises about streaming and precision. */
#include "codecs/dac/dac.h"
#include "support/codec_run.h"
#include "support/tiny_checkpoint.h"

enum { AUDIO_SEED = 21, CASES = 5, LONGEST = CASES - 1 };

static codec_files files_of(const char *model, utter_precision precision)
{
    return (codec_files){ &DAC_FAMILY,
                          { tiny_file("dac", model, "model.safetensors"),
                            tiny_file("dac", model, "config.json") },
                          .precision = precision };
}

static rows audio_of(const test_codec *c, int number)
{
    const int hop = c->model->hop, lengths[CASES] = { 1, hop - 1, hop, hop + 1, 12 * hop - 7 };
    return random_rows(AUDIO_SEED, lengths[number], 1, 1);
}

/* Each step starts from the reference's input, so that a tie costs nothing later. */
static double compare_case(const test_codec *c, const char *model, int number)
{
#define STAGE(stage) case_stage("dac", model, stage, number)
    const rows audio = audio_of(c, number), codes = codes_of(STAGE("codes"));
    assert_codes_equal("codes", codes, run_codec(c, STEPS(STEP_ENCODE, STEP_QUANTISE), audio),
                       rows_of(STAGE("margins")), UNIT_TIE);
    assert_close("restored", rows_of(STAGE("restored")), run_codec(c, ONLY(STEP_DEQUANTISE), codes),
                 F32_LEAST_DB);
    const rows latents = run_codec(c, ONLY(STEP_ENCODE), audio);
    const rows decoded = run_codec(c, STEPS(STEP_DEQUANTISE, STEP_DECODE), codes);
    return fmin(assert_close("latents", rows_of(STAGE("latents")), latents, F32_LEAST_DB),
                assert_close("audio", rows_of(STAGE("audio")), decoded, F32_LEAST_DB));
#undef STAGE
}

static void f32_matches_transformers(void **state)
{
    (void)state;
    const char *level;
    for (int i = 0; (level = use_cpu_level(i)); i++) {
        double lowest = INFINITY;
        for (int small = 0; small < 2; small++) {
            const char *model = small ? "small" : "tiny";
            test_codec c = open_codec(files_of(model, UTTER_PRECISION_F32));
            for (int number = 0; number < CASES; number++)
                lowest = fmin(lowest, compare_case(&c, model, number));
            close_codec(&c);
        }
        print_message("%s: %.0f dB or better\n", level, lowest);
    }
}

static void it_describes_itself(void **state)
{
    (void)state;
    test_codec c = open_codec(files_of("small", UTTER_PRECISION_F32));
    const codec want = { ALL_STEPS, 8000, 1, 12, 12, 2, 32, 1, TYPE_BIT(TYPE_F32) };
    assert_memory_equal(c.model, &want, sizeof want);
    close_codec(&c);
}

static void each_step_loads_alone(void **state)
{
    (void)state;
    codec_files files = files_of("small", UTTER_PRECISION_AUTO);
    rows input = random_rows(1, 100, 1, 1);
    for (codec_step step = 0; step < STEP_COUNT; step++) {
        files.steps = ALL_STEPS;
        const rows want = run_files(files, ONLY(step), input);
        files.steps = STEP_BIT(step);
        test_codec c = open_codec(files);
        require(c.model->steps == STEP_BIT(step) && c.model->latent_width == 12);
        require(rows_equal(want, run_codec(&c, ONLY(step), input)));
        close_codec(&c);
        input = want;
    }
}

static void fewer_quantizers_give_the_first_codes(void **state)
{
    (void)state;
    test_codec c = open_codec(files_of("tiny", UTTER_PRECISION_AUTO));
    const rows audio = audio_of(&c, LONGEST);
    codec_run run = STEPS(STEP_ENCODE, STEP_QUANTISE);
    const rows all = run_codec(&c, run, audio);
    run.setting = "n_quantizers";
    for (int count = 1; count <= 9; count += 4) {
        run.value = count;
        require(rows_equal(first_columns(all, count), run_codec(&c, run, audio)));
    }
    run.value = 10;
    assert_fails(try_run_codec(&c, run, audio, &(rows){ 0 }), UTTER_EINVAL, "has 9 codebooks");

    const rows three = first_columns(codes_of(case_stage("dac", "tiny", "codes", LONGEST)), 3);
    assert_close("three codebooks", rows_of(reference_stage("dac", "tiny", "first_three")),
                 run_codec(&c, ONLY(STEP_DEQUANTISE), three), F32_LEAST_DB);
    close_codec(&c);
}

static void streaming_changes_no_bit(void **state)
{
    (void)state;
    const codec_files files = files_of("tiny", UTTER_PRECISION_AUTO);
    const rows audio = random_rows(2, 23 * 512 + 5, 1, 1);
    assert_streams_exactly(files, ONLY(STEP_ENCODE), audio);
    assert_streams_exactly(files, ONLY(STEP_QUANTISE), random_rows(3, 200, 64, 1));
    assert_streams_exactly(files, STEPS(STEP_DEQUANTISE, STEP_DECODE),
                           random_codes(4, 23, 9, 1024));
}

static void auto_keeps_the_codes_and_the_sound(void **state)
{
    (void)state;
    const rows audio = random_rows(5, 30 * 512, 1, 1), latents = random_rows(6, 30, 64, 2);
    for (int i = 0; use_cpu_level(i); i++) {
        test_codec exact = open_codec(files_of("tiny", UTTER_PRECISION_F32));
        test_codec fast = open_codec(files_of("tiny", UTTER_PRECISION_AUTO));
        for (codec_step last = STEP_ENCODE; last <= STEP_DEQUANTISE; last++)
            require(rows_equal(run_codec(&exact, STEPS(STEP_ENCODE, last), audio),
                               run_codec(&fast, STEPS(STEP_ENCODE, last), audio)));
        assert_sounds_alike("auto", run_codec(&exact, ONLY(STEP_DECODE), latents),
                            run_codec(&fast, ONLY(STEP_DECODE), latents), AUTO_LEAST_DB);
        close_codec(&exact);
        close_codec(&fast);
    }
}

static void an_explicit_precision_reaches_the_encoder(void **state)
{
    (void)state;
    const rows audio = random_rows(7, 4096, 1, 1);
    const rows exact = run_files(files_of("tiny", UTTER_PRECISION_F32), ONLY(STEP_ENCODE), audio);
    for (int bf16 = 0; bf16 < 2; bf16++) {
        const codec_files files =
            files_of("tiny", bf16 ? UTTER_PRECISION_BF16 : UTTER_PRECISION_Q16);
        const rows got = run_files(files, ONLY(STEP_ENCODE), audio);
        assert_close("16 bits", exact, got, AUTO_LEAST_DB);
        require(!rows_equal(exact, got));
    }
    assert_fails(open_status(files_of("tiny", UTTER_PRECISION_Q8)), UTTER_EUNSUPPORTED, "8-bit");
    assert_fails(open_status(files_of("tiny", UTTER_PRECISION_Q4)), UTTER_EUNSUPPORTED, "4-bit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_matches_transformers),
        cmocka_unit_test(it_describes_itself),
        cmocka_unit_test(each_step_loads_alone),
        cmocka_unit_test(fewer_quantizers_give_the_first_codes),
        cmocka_unit_test(streaming_changes_no_bit),
        cmocka_unit_test(auto_keeps_the_codes_and_the_sound),
        cmocka_unit_test(an_explicit_precision_reaches_the_encoder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
