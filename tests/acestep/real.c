/* The published ACE-Step against diffusers, and `auto` against f32. */
#include <stdlib.h>

#include "check/proof.h"
#include "codecs/acestep/acestep.h"
#include "codecs/acestep/checkpoint.h"
#include "support/published.h"

#define WOULD                                                                                      \
    "compare latents, audio and hints with diffusers' at 70 dB, codes but for ties, and `auto` "   \
    "with f32 at 30 dB"

enum { TOKENIZED_FRAMES = 48 };

static codec_files files = { &ACESTEP_FAMILY, .precision = UTTER_PRECISION_F32 };
static test_codec exact;
static rows latents;

static void the_silence_has_the_makers_values(void **state)
{
    (void)state;
    static const float starts[2][4] = { { 0.57069f, 0.098214f, 0.69092f, -0.56579f },
                                        { 0.304035f, -0.136708f, 0.619985f, 0.06653f } };
    acestep_checkpoint c = { 0 };
    float *silence;
    assert_ok(acestep_checkpoint_open(
        &c, &(model_source){ (char *const *)files.paths, .steps = STEP_BIT(STEP_QUANTISE) }));
    assert_ok(acestep_read_silence(&c, 64, 5, &silence));
    for (int i = 0; i < 8; i++)
        assert_float_equal(silence[i / 4 * 64 + i % 4], starts[i / 4][i % 4], 1e-5);
    free(silence);
    acestep_checkpoint_close(&c, NULL);
}

static void auto_keeps_the_codes_and_the_sound(void **state)
{
    (void)state;
    exact = open_codec(files);
    const rows audio = glide(exact.model);
    latents = run_codec(&exact, ONLY(STEP_ENCODE), audio);
    const rows codes = run_codec(&exact, ONLY(STEP_QUANTISE), latents);

    files.precision = UTTER_PRECISION_AUTO;
    test_codec fast = open_codec(files);
    require(rows_equal(codes, run_codec(&fast, STEPS(STEP_ENCODE, STEP_QUANTISE), audio)));
#define BOTH(step, input) run_codec(&exact, ONLY(step), input), run_codec(&fast, ONLY(step), input)
    print_message("auto: audio %.1f dB on magnitudes, hints %.1f dB\n",
                  assert_sounds_alike("audio", BOTH(STEP_DECODE, latents), AUTO_LEAST_DB),
                  assert_close("hints", BOTH(STEP_DEQUANTISE, codes), AUTO_LEAST_DB));
#undef BOTH
    close_codec(&fast);
}

static void f32_matches_diffusers(void **state)
{
    (void)state;
#define STAGE(stage) reference_stage("acestep", "real", stage)
    const rows right_latents = rows_of(STAGE("latents")), right_codes = codes_of(STAGE("codes"));
    const rows audio = run_codec(&exact, ONLY(STEP_DECODE), right_latents);
    const rows codes =
        run_codec(&exact, ONLY(STEP_QUANTISE), first_rows(right_latents, TOKENIZED_FRAMES));
    const rows hints = run_codec(&exact, ONLY(STEP_DEQUANTISE), right_codes);
    print_message(
        "latents %.1f dB, audio %.1f dB, hints %.1f dB, ties in %zu of %zu codes\n",
        assert_close("latents", right_latents, latents, F32_LEAST_DB),
        assert_close("audio", rows_of(STAGE("audio")), thinned(audio), F32_LEAST_DB),
        assert_close("hints", rows_of(STAGE("hints")), hints, F32_LEAST_DB),
        assert_codes_equal("codes", right_codes, codes, rows_of(STAGE("margins")), UNIT_TIE),
        right_codes.count);
#undef STAGE
}

int main(void)
{
    static const char *const parts[] = {
        [ACESTEP_MODEL] = "acestep-v15-turbo/model.safetensors",
        [ACESTEP_CONFIG] = "acestep-v15-turbo/config.json",
        [ACESTEP_SILENCE] = "acestep-v15-turbo/silence_latent.pt",
        [ACESTEP_VAE] = "vae/diffusion_pytorch_model.safetensors",
    };
    for (int part = ACESTEP_VAE; part >= 0; part--) /* the largest last */
        files.paths[part] = fetch_or_skip("ACE-Step/Ace-Step1.5", parts[part], WOULD);

    const struct CMUnitTest alone[] = { check_test("ace-step"),
                                        cmocka_unit_test(the_silence_has_the_makers_values),
                                        cmocka_unit_test(auto_keeps_the_codes_and_the_sound) };
    if (cmocka_run_group_tests(alone, NULL, NULL)) return 1;

    require_reference("acestep", "acestep_real.py");
    const struct CMUnitTest compared[] = { cmocka_unit_test(f32_matches_diffusers) };
    const int failures = cmocka_run_group_tests(compared, NULL, NULL);
    close_codec(&exact);
    return failures;
}
