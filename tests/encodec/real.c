/* The published weights, wherever they can be downloaded. */
#include "check/proof.h"
#include "support/published.h"

#include "codecs/encodec/encodec.h"

#define WOULD "compare latents and audio with transformers' at 70 dB, and codes but for ties"

static test_codec f32, usual;

static rows stage(const char *stage_name)
{
    return rows_of(reference_stage("encodec", "real", stage_name));
}

static void f32_matches_transformers(void **state)
{
    (void)state;
    const rows audio = random_rows(21, 8000, 1, 0.3f);
    const rows codes = codes_of(reference_stage("encodec", "real", "codes"));
    const codec_run encode = { STEP_ENCODE, STEP_QUANTISE, "bandwidth", .value = 24 };
    assert_close("latents", stage("latents"),
                 run_codec(&f32, (codec_run){ .last = STEP_ENCODE }, audio), 70);
    /* Squared distances reach the thousands, which f32 holds to about 1e-4. */
    assert_codes_equal("codes", codes, run_codec(&f32, encode, audio), stage("margins"), 1e-3);
    assert_close("audio", stage("audio"),
                 run_codec(&f32, (codec_run){ STEP_DEQUANTISE, .last = STEP_DECODE }, codes), 70);
}

/* The frame that ecker's VALL-E holds as a constant. */
static void silence_has_its_published_codes(void **state)
{
    (void)state;
    static const int32_t silence[] = { 62, 424, 786, 673, 622, 986, 570, 948 };
    const rows zeros = { { kept_rows(48000, 1) }, 48000, 1 };
    const rows codes = run_codec(&usual, (codec_run){ .last = STEP_QUANTISE }, zeros);
    require(codes.count == 150 && codes.width == 8);
    bool found = false;
    for (size_t t = 0; t < codes.count; t++)
        found |= rows_equal((rows){ { .codes = silence }, 1, 8 },
                            (rows){ { .codes = codes.codes + 8 * t }, 1, 8 });
    require(found);
}

static void a_round_trip_keeps_the_sound_and_auto_changes_little(void **state)
{
    (void)state;
    const codec_run both_ways = { .last = STEP_DECODE };
    const rows audio = run_codec(&f32, both_ways, voiced_sound());
    assert_sounds_alike("round trip", voiced_sound(), audio, 6);
    assert_sounds_alike("auto", audio, run_codec(&usual, both_ways, voiced_sound()), 30);
}

int main(void)
{
    codec_files files = { &ENCODEC_FAMILY, .paths = { fetch_or_skip("facebook/encodec_24khz",
                                                                    "model.safetensors", WOULD) } };
    files.paths[ENCODEC_PART_CONFIG] =
        fetch_or_skip("facebook/encodec_24khz", "config.json", WOULD);
    usual = open_codec(files);
    files.precision = UTTER_PRECISION_F32;
    f32 = open_codec(files);

    const struct CMUnitTest alone[] = {
        check_test("encodec"),
        cmocka_unit_test(silence_has_its_published_codes),
        cmocka_unit_test(a_round_trip_keeps_the_sound_and_auto_changes_little),
    };
    if (cmocka_run_group_tests(alone, NULL, NULL)) return 1;

    require_reference("encodec", "encodec_real.py");
    const struct CMUnitTest compared[] = { cmocka_unit_test(f32_matches_transformers) };
    const int failures = cmocka_run_group_tests(compared, NULL, NULL);
    close_codec(&f32);
    close_codec(&usual);
    return failures;
}
