/* The published weights, wherever they can be downloaded. */
#include "check/proof.h"
#include "support/published.h"

#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"

#define WOULD "compare audio with the vocos package's at 70 dB"

static const codec_run DECODE = { STEP_DEQUANTISE, .last = STEP_DECODE };
static test_codec vocos, encodec;

static void f32_matches_the_package(void **state)
{
    (void)state;
    assert_close("audio", rows_of(reference_stage("vocos", "real", "audio")),
                 run_codec(&vocos, DECODE, codes_of(reference_stage("vocos", "real", "codes"))),
                 70);
}

static void its_codebooks_are_encodecs(void **state)
{
    (void)state;
    const codec_run sum = { STEP_DEQUANTISE, .last = STEP_DEQUANTISE };
    const rows codes = random_codes(1, 100, 16, 1024);
    assert_close("latents", run_codec(&encodec, sum, codes), run_codec(&vocos, sum, codes), 70);
}

static void it_decodes_encodecs_codes_to_the_same_sound(void **state)
{
    (void)state;
    for (int codebooks = 2; codebooks <= 16; codebooks *= 2) {
        const codec_run encode = { .last = STEP_QUANTISE, .codebooks = codebooks };
        const rows codes = run_codec(&encodec, encode, voiced_sound());
        assert_sounds_alike("round trip", voiced_sound(), run_codec(&vocos, DECODE, codes), 3);
    }
}

int main(void)
{
    const char *path = fetch_or_skip("charactr/vocos-encodec-24khz", "pytorch_model.bin", WOULD);
    const char *encodec_path = fetch_or_skip("facebook/encodec_24khz", "model.safetensors", WOULD);
    vocos = open_codec((codec_files){ &VOCOS_FAMILY, .paths = { path } });
    encodec = open_codec((codec_files){ &ENCODEC_FAMILY, .paths = { encodec_path } });

    const struct CMUnitTest alone[] = {
        check_test("vocos"),
        cmocka_unit_test(its_codebooks_are_encodecs),
        cmocka_unit_test(it_decodes_encodecs_codes_to_the_same_sound),
    };
    if (cmocka_run_group_tests(alone, NULL, NULL)) return 1;

    require_reference("vocos", "encodec_real.py");
    const struct CMUnitTest compared[] = { cmocka_unit_test(f32_matches_the_package) };
    const int failures = cmocka_run_group_tests(compared, NULL, NULL);
    close_codec(&vocos);
    close_codec(&encodec);
    return failures;
}
