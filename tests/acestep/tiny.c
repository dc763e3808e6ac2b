/* Tiny ACE-Step models against diffusers and vector-quantize-pytorch, and the promises about
 * streaming and precision. */
#include "acestep/tiny_files.h"
#include "codecs/acestep/checkpoint.h"
#include "support/codec_run.h"

enum { AUDIO_SEED = 21, LATENT_SEED = 22, CASES = 5, WIDTH = TINY_LATENT_WIDTH };

static codec_files tiny_at(utter_precision precision)
{
    codec_files files = tiny_acestep_files("tiny", "vae");
    files.precision = precision;
    return files;
}

static double compare_vae(const test_codec *c, const char *model)
{
    const int hop = c->model->hop, lengths[CASES] = { 1, hop - 1, hop, hop + 1, 20 * hop - 7 };
    double lowest = INFINITY;
    for (int i = 0; i < CASES; i++) {
        const rows want = rows_of(case_stage("acestep", model, "latents", i));
        const rows got =
            run_codec(c, ONLY(STEP_ENCODE), random_rows(AUDIO_SEED, lengths[i], 2, 1.25f));
        assert_int_equal(got.count, lengths[i] / hop);
        if (want.count) lowest = fmin(lowest, assert_close("latents", want, got, F32_LEAST_DB));
    }
    for (int i = 0; i < 2; i++) {
        const rows want = rows_of(case_stage("acestep", model, "audio", i));
        const rows got =
            run_codec(c, ONLY(STEP_DECODE), random_rows(LATENT_SEED, i ? 7 : 1, WIDTH, 1));
        lowest = fmin(lowest, assert_close("audio", want, got, F32_LEAST_DB));
    }
    return lowest;
}

static double compare_tokenizer(const test_codec *c, const char *model)
{
    const int group = c->model->frames_per_code;
    const int lengths[CASES] = { 1, group - 1, group, group + 1, 70 * group + 2 };
    double lowest = INFINITY;
    for (int i = 0; i < CASES; i++) {
        const rows latents = random_rows(LATENT_SEED, lengths[i], WIDTH, 2);
        const rows codes = codes_of(case_stage("acestep", model, "codes", i));
        assert_codes_equal("codes", codes, run_codec(c, ONLY(STEP_QUANTISE), latents),
                           rows_of(case_stage("acestep", model, "margins", i)), UNIT_TIE);
        const rows hints = rows_of(case_stage("acestep", model, "hints", i));
        const rows got = run_codec(c, ONLY(STEP_DEQUANTISE), codes);
        lowest = fmin(lowest, assert_close("hints", hints, got, F32_LEAST_DB));
    }
    return lowest;
}

static void f32_matches_diffusers(void **state)
{
    (void)state;
    const char *level;
    for (int i = 0; (level = use_cpu_level(i)); i++) {
        double lowest = INFINITY;
        for (int small = 0; small < 2; small++) {
            const char *tokenizer = small ? "small" : "tiny", *vae = small ? "small-vae" : "vae";
            codec_files files = tiny_acestep_files(tokenizer, vae);
            files.precision = UTTER_PRECISION_F32;
            test_codec c = open_codec(files);
            lowest = fmin(lowest, fmin(compare_vae(&c, vae), compare_tokenizer(&c, tokenizer)));
            close_codec(&c);
        }
        print_message("%s: %.0f dB or better\n", level, lowest);
    }
}

static void it_describes_itself(void **state)
{
    (void)state;
    test_codec c = open_codec(tiny_at(UTTER_PRECISION_F32));
    const codec want = { ALL_STEPS, 48000, 2, 480, WIDTH, 1, 64000, 5, TYPE_BIT(TYPE_F32) };
    assert_memory_equal(c.model, &want, sizeof want);
    close_codec(&c);
}

/* ---- FSQ ------------------------------------------------------------------------------------- */

static utter_status fsq_codes(const float *y, size_t count, int32_t *codes)
{
    const acestep_config config = acestep_usual_config();
    flow *chain = NULL;
    size_t got = 0;
    assert_ok(flow_from_array(&chain, y, count, 6));
    assert_ok(flow_fsq_codes(&chain, &config.quantiser));
    const utter_status status = chain->read(chain, codes, count, &got);
    flow_free(chain);
    require(status != UTTER_OK || got == count);
    return status;
}

/* With a plain tanh in place of the soft clamp, the third would be 30030. */
static void fsq_has_the_makers_boundaries(void **state)
{
    (void)state;
    const float y[][6] = {
        { 0, 0, 0, 0, 0, 0 },
        { 0.1f, -0.4f, 2, -3, 0.5f, 0.1f },
        { 1.2f, -1.2f, 0.63f, 0.9f, -0.9f, 0.254f },
        { 1e30f, 1e30f, 1e30f, 1e30f, 1e30f, 1e30f },
        { -1e30f, -1e30f, -1e30f, -1e30f, -1e30f, -1e30f },
    };
    const int32_t want[] = { 32036, 33748, 40839, 63999, 0 };
    int32_t codes[COUNT_OF(y)];
    assert_ok(fsq_codes((const float *)y, COUNT_OF(y), codes));
    assert_memory_equal(codes, want, sizeof want);
    assert_fails(fsq_codes((float[6]){ [4] = NAN }, 1, codes), UTTER_EFORMAT, "overflowed");
}

static void every_code_is_that_of_its_values(void **state)
{
    (void)state;
    enum { ENTRIES = 64000 };
    static int32_t codes[ENTRIES], again[ENTRIES + 1];
    for (int32_t i = 0; i < ENTRIES; i++)
        codes[i] = i;
    static float values[ENTRIES * 6];
    const acestep_config config = acestep_usual_config();
    flow *chain = NULL;
    size_t got;
    assert_ok(flow_from_array(&chain, codes, ENTRIES, 1));
    assert_ok(flow_fsq_values(&chain, &config.quantiser));
    assert_ok(chain->read(chain, values, ENTRIES, &got));
    flow_free(chain);

    for (size_t i = 0; i < COUNT_OF(values); i++) { /* Undoes the soft clamp. */
        const float bound = i % 6 < 3 ? 8 / 7.0f : 5 / 4.0f;
        values[i] = bound * atanhf(values[i] / bound);
    }
    assert_ok(fsq_codes(values, got, again));
    assert_memory_equal(codes, again, sizeof codes);
}

/* ---- Promises -------------------------------------------------------------------------------- */

static void streaming_changes_no_bit(void **state)
{
    (void)state;
    const codec_files files = tiny_at(UTTER_PRECISION_AUTO);
    assert_streams_exactly(files, ONLY(STEP_ENCODE), random_rows(1, 12 * 480 + 5, 2, 1.25f));
    assert_streams_exactly(files, ONLY(STEP_DECODE), random_rows(2, 12, WIDTH, 1));
    assert_streams_exactly(files, STEPS(STEP_QUANTISE, STEP_DEQUANTISE),
                           random_rows(3, 131 * 5 + 1, WIDTH, 2));
}

/* The lengths lie around the ends of the first two passes. */
static void a_group_does_not_depend_on_its_company(void **state)
{
    (void)state;
    test_codec c = open_codec(tiny_at(UTTER_PRECISION_AUTO));
    const rows latents = random_rows(4, 130 * 5, WIDTH, 2);
    const codec_run both = STEPS(STEP_QUANTISE, STEP_DEQUANTISE);
    const rows all = run_codec(&c, both, latents);
    const size_t groups[] = {
        0, 1, GROUPS_PER_PASS - 1, GROUPS_PER_PASS, GROUPS_PER_PASS + 1, 128
    };
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        const size_t skipped = latents.count - 5 * groups[i];
        const rows input = { { latents.values + skipped * WIDTH }, 5 * groups[i], WIDTH };
        const rows want = { { all.values + skipped * WIDTH }, 5 * groups[i], WIDTH };
        require(rows_equal(want, run_codec(&c, both, input)));
    }
    close_codec(&c);
}

static void auto_keeps_the_codes_and_the_sound(void **state)
{
    (void)state;
    const rows audio = random_rows(5, 20 * 480, 2, 1), latents = random_rows(6, 20, WIDTH, 1);
    const rows many = random_rows(7, 500, WIDTH, 2), codes = random_codes(8, 20, 1, 64000);
    for (int i = 0; use_cpu_level(i); i++) {
        test_codec exact = open_codec(tiny_at(UTTER_PRECISION_F32));
        test_codec fast = open_codec(tiny_at(UTTER_PRECISION_AUTO));
#define BOTH(step, input) run_codec(&exact, ONLY(step), input), run_codec(&fast, ONLY(step), input)
        require(rows_equal(BOTH(STEP_ENCODE, audio)) && rows_equal(BOTH(STEP_QUANTISE, many)));
        assert_close("hints", BOTH(STEP_DEQUANTISE, codes), 2 * AUTO_LEAST_DB);
        assert_sounds_alike("audio", BOTH(STEP_DECODE, latents), AUTO_LEAST_DB);
#undef BOTH
        close_codec(&exact);
        close_codec(&fast);
    }
}

static void an_explicit_precision_reaches_every_step(void **state)
{
    (void)state;
    for (codec_step step = 0; step < STEP_COUNT; step++) {
        codec_files files = tiny_at(UTTER_PRECISION_BF16);
        files.steps = STEP_BIT(step);
        test_codec c = open_codec(files);
        require(c.model->types == (TYPE_BIT(TYPE_F32) | TYPE_BIT(TYPE_BF16)));
        close_codec(&c);
    }
    assert_fails(open_status(tiny_at(UTTER_PRECISION_Q8)), UTTER_EUNSUPPORTED, "8-bit");
    assert_fails(open_status(tiny_at(UTTER_PRECISION_Q4)), UTTER_EUNSUPPORTED, "4-bit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_matches_diffusers),
        cmocka_unit_test(it_describes_itself),
        cmocka_unit_test(fsq_has_the_makers_boundaries),
        cmocka_unit_test(every_code_is_that_of_its_values),
        cmocka_unit_test(streaming_changes_no_bit),
        cmocka_unit_test(a_group_does_not_depend_on_its_company),
        cmocka_unit_test(auto_keeps_the_codes_and_the_sound),
        cmocka_unit_test(an_explicit_precision_reaches_every_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
