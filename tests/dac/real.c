/* The published 44 kHz DAC against transformers, and `auto` against f32. */
#include "check/proof.h"
#include "codecs/dac/dac.h"
#include "support/published.h"

#define WOULD                                                                                      \
    "compare latents and audio with transformers' at 70 dB, codes but for ties, and `auto` with "  \
    "f32 at 30 dB"

static codec_files files = { &DAC_FAMILY, .precision = UTTER_PRECISION_F32 };
static test_codec exact;
static rows latents, codes;

static void auto_keeps_the_codes_and_the_sound(void **state)
{
    (void)state;
    exact = open_codec(files);
    const rows audio = glide(exact.model);
    latents = run_codec(&exact, ONLY(STEP_ENCODE), audio);
    codes = run_codec(&exact, ONLY(STEP_QUANTISE), latents);

    files.precision = UTTER_PRECISION_AUTO;
    test_codec fast = open_codec(files);
    require(rows_equal(codes, run_codec(&fast, STEPS(STEP_ENCODE, STEP_QUANTISE), audio)));
    const codec_run back = STEPS(STEP_DEQUANTISE, STEP_DECODE);
    const rows want = run_codec(&exact, back, codes), got = run_codec(&fast, back, codes);
    print_message("auto: %.1f dB on magnitudes\n",
                  assert_sounds_alike("auto", want, got, AUTO_LEAST_DB));
    close_codec(&fast);
}

static void f32_matches_transformers(void **state)
{
    (void)state;
#define STAGE(stage) reference_stage("dac", "real", stage)
    const rows right = codes_of(STAGE("codes"));
    const rows audio = run_codec(&exact, STEPS(STEP_DEQUANTISE, STEP_DECODE), right);
    print_message(
        "latents %.1f dB, audio %.1f dB, ties in %zu of %zu frames\n",
        assert_close("latents", rows_of(STAGE("latents")), thinned(latents), F32_LEAST_DB),
        assert_close("audio", rows_of(STAGE("audio")), thinned(audio), F32_LEAST_DB),
        assert_codes_equal("codes", right, codes, rows_of(STAGE("margins")), UNIT_TIE),
        right.count);
#undef STAGE
}

int main(void)
{
    files.paths[1] = fetch_or_skip("descript/dac_44khz", "config.json", WOULD);
    files.paths[0] = fetch_or_skip("descript/dac_44khz", "model.safetensors", WOULD);
    const struct CMUnitTest alone[] = { check_test("dac"),
                                        cmocka_unit_test(auto_keeps_the_codes_and_the_sound) };
    if (cmocka_run_group_tests(alone, NULL, NULL)) return 1;

    require_reference("dac", "dac_real.py");
    const struct CMUnitTest compared[] = { cmocka_unit_test(f32_matches_transformers) };
    const int failures = cmocka_run_group_tests(compared, NULL, NULL);
    close_codec(&exact);
    return failures;
}
