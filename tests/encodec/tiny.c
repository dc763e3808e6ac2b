/* Tiny models with random weights against transformers, from tests/reference/encodec_tiny.py.
 *
 *   tiny   the real strides and codebooks, with an eighth of the channels
 *   odd    two stages, a hop of 20, other kernels, one LSTM layer and 6 codebooks of 8 entries
 *
 *   latents, latentsN   of the test's audio, and of its first N samples
 *   codesB, margins     at the bandwidth B; by how much each code's squared distance won
 *   sumK                the latents of the first K codebooks' codes
 *   audio               from the first 12 frames of three codebooks
 *   audioN              from N frames of random latents */
#include "support/codec_run.h"
#include "support/tiny_checkpoint.h"

#include "codecs/encodec/encodec.h"
#include "nn/net.h"

/* f32 rounding leaves about 115 dB. */
#define LEAST_DB 90

/* Squared distances are near 10, and f32 holds them to about 1e-6. */
#define TIE 1e-5

static const char *const MODELS[] = { "tiny", "odd" };

static codec_files files_of(const char *model, utter_precision precision)
{
    return (codec_files){ &ENCODEC_FAMILY,
                          { tiny_file("encodec", model, "model.safetensors"),
                            tiny_file("encodec", model, "config.json") },
                          .precision = precision };
}

static reference stage(const char *model, name stage_name)
{
    return reference_stage("encodec", model, stage_name.text);
}

static rows audio_for(const test_codec *c)
{
    return random_rows(21, 24 * c->model->hop - 7, 1, 0.9f);
}

static void compare(const char *model, name stage_name, rows got)
{
    assert_close(stage_name.text, rows_of(stage(model, stage_name)), got, LEAST_DB);
}

static void check_encoder(const test_codec *c, const char *model)
{
    const codec_run encode = { STEP_ENCODE, .last = STEP_ENCODE };
    const int hop = c->model->hop, lengths[] = { 1, 2, 7, hop - 1, hop, hop + 1, 2 * hop + 3 };
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        compare(model, named("latents%d", lengths[i]),
                run_codec(c, encode, first_rows(audio_for(c), lengths[i])));
    compare(model, named("latents"), run_codec(c, encode, audio_for(c)));
}

static void check_codes(const test_codec *c, const char *model)
{
    const rows margins = rows_of(stage(model, named("margins")));
    for (int doublings = 0; doublings < 5; doublings++) {
        const codec_run run = { STEP_ENCODE, STEP_QUANTISE, "bandwidth",
                                .value = 1.5 * (1 << doublings) };
        const name codes = named("codes%g", run.value);
        assert_codes_equal(codes.text, codes_of(stage(model, codes)),
                           run_codec(c, run, audio_for(c)), margins, TIE);
    }
    assert_codes_equal("the default", codes_of(stage(model, named("codes6"))),
                       run_codec(c, (codec_run){ .last = STEP_QUANTISE }, audio_for(c)), margins,
                       TIE);
}

static void check_decoder(const test_codec *c, const char *model)
{
    const rows codes = codes_of(stage(model, named("codes24")));
    const int counts[] = { 1, 3, codes.width };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        compare(model, named("sum%d", counts[i]),
                run_codec(c, (codec_run){ STEP_DEQUANTISE, .last = STEP_DEQUANTISE },
                          first_columns(codes, counts[i])));
    compare(model, named("audio"),
            run_codec(c, (codec_run){ STEP_DEQUANTISE, .last = STEP_DECODE },
                      first_rows(first_columns(codes, 3), 12)));
    for (int frames = 1; frames <= 8; frames++)
        compare(model, named("audio%d", frames),
                run_codec(c, (codec_run){ STEP_DECODE, .last = STEP_DECODE },
                          random_rows(22, frames, c->model->latent_width, 1)));
}

static void f32_matches_transformers_at_every_level(void **state)
{
    (void)state;
    for (int level = 0; use_cpu_level(level); level++) {
        for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
            test_codec c = open_codec(files_of(MODELS[i], UTTER_PRECISION_F32));
            assert_int_equal(c.model->types, TYPE_BIT(TYPE_F32));
            check_encoder(&c, MODELS[i]);
            check_codes(&c, MODELS[i]);
            check_decoder(&c, MODELS[i]);
            close_codec(&c);
        }
    }
}

static void streamed_equals_whole(void **state)
{
    (void)state;
    const codec_run encode = { STEP_ENCODE, .last = STEP_ENCODE };
    const codec_run both_ways = { STEP_ENCODE, .last = STEP_DECODE };
    for (utter_precision p = UTTER_PRECISION_AUTO; p <= UTTER_PRECISION_F32; p++) {
        assert_streams_exactly(files_of("odd", p), both_ways, random_rows(1, 20 * 150 + 3, 1, 1));
        assert_streams_exactly(files_of("tiny", p), both_ways, random_rows(1, 320 * 20 + 1, 1, 1));
    }
    for (size_t length = 1; length <= 42; length++) /* Every way to end, in every stage. */
        assert_streams_exactly(files_of("odd", 0), encode, random_rows(1, length, 1, 1));
}

static void auto_keeps_the_codes_and_the_sound(void **state)
{
    (void)state;
    const codec_run encode = { STEP_ENCODE, .last = STEP_ENCODE };
    const codec_run decode = { STEP_DEQUANTISE, .last = STEP_DECODE };
    const rows codes = random_codes(3, 20, 8, 1024);
    for (int level = 0; use_cpu_level(level); level++) {
        test_codec f32 = open_codec(files_of("tiny", UTTER_PRECISION_F32));
        test_codec usual = open_codec(files_of("tiny", UTTER_PRECISION_AUTO));
        require(!(usual.model->types & TYPE_BIT(TYPE_BF16)));
        check_codes(&usual, "tiny");
        require(rows_equal(run_codec(&f32, encode, audio_for(&f32)),
                           run_codec(&usual, encode, audio_for(&f32))));
        assert_sounds_alike("auto", run_codec(&f32, decode, codes),
                            run_codec(&usual, decode, codes), 60);
        close_codec(&f32);
        close_codec(&usual);
    }
}

static void a_stated_precision_applies_to_both_halves(void **state)
{
    (void)state;
    static const struct {
        utter_precision precision;
        number_type type;
        double least_db;
    } cases[] = { { UTTER_PRECISION_Q16, TYPE_Q16, 60 }, { UTTER_PRECISION_BF16, TYPE_BF16, 30 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_codec c = open_codec(files_of("tiny", cases[i].precision));
        assert_int_equal(c.model->types, TYPE_BIT(cases[i].type) | TYPE_BIT(TYPE_F32));
        const rows latents = run_codec(&c, (codec_run){ .last = STEP_ENCODE }, audio_for(&c));
        const rows audio = run_codec(&c, (codec_run){ STEP_DECODE, .last = STEP_DECODE },
                                     random_rows(22, 8, 16, 1));
        const double least = cases[i].least_db;
        require(assert_close("latents", rows_of(stage("tiny", named("latents"))), latents, least) <
                100);
        require(assert_close("audio", rows_of(stage("tiny", named("audio8"))), audio, least) < 100);
        close_codec(&c);
    }
    test_codec c;
    assert_fails(try_open_codec(files_of("tiny", UTTER_PRECISION_Q8), &c), UTTER_EUNSUPPORTED,
                 "8-bit");
    assert_fails(try_open_codec(files_of("tiny", UTTER_PRECISION_Q4), &c), UTTER_EUNSUPPORTED,
                 "4-bit");
}

static void each_step_loads_alone_and_knows_every_size(void **state)
{
    (void)state;
    test_codec all = open_codec(files_of("tiny", UTTER_PRECISION_AUTO));
    rows x = audio_for(&all);
    for (codec_step step = 0; step < STEP_COUNT; step++) {
        codec_files files = files_of("tiny", UTTER_PRECISION_AUTO);
        files.steps = STEP_BIT(step);
        test_codec one = open_codec(files);
        const codec *c = one.model;
        require(c->steps == files.steps && c->sample_rate == 24000 && c->channels == 1);
        require(c->hop == 320 && c->latent_width == 16 && c->frames_per_code == 1);
        require(c->codebooks == 32 && c->entries == 1024);
        const rows want = run_codec(&all, (codec_run){ step, .last = step }, x);
        require(rows_equal(want, run_codec(&one, (codec_run){ step, .last = step }, x)));
        x = want;
        close_codec(&one);
    }
    close_codec(&all);
}

static void wrong_requests_are_refused(void **state)
{
    (void)state;
    test_codec c = open_codec(files_of("odd", UTTER_PRECISION_AUTO));
    const codec_run decode = { STEP_DEQUANTISE, .last = STEP_DECODE };
    rows out;
    assert_fails(try_run_codec(&c,
                               (codec_run){ STEP_ENCODE, STEP_QUANTISE, "bandwidth", .value = 5 },
                               audio_for(&c), &out),
                 UTTER_EINVAL, "no bandwidth of 5; use 1.5, 3, 6, 12 or 24");
    assert_fails(try_run_codec(&c, decode, random_codes(1, 4, 7, 8), &out), UTTER_EINVAL,
                 "7 codebooks; use 1 to 6");
    assert_int_equal(run_codec(&c, decode, random_codes(1, 0, 2, 8)).count, 0);
    assert_int_equal(
        run_codec(&c, (codec_run){ .last = STEP_DECODE }, random_rows(1, 0, 1, 1)).count, 0);
    close_codec(&c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_matches_transformers_at_every_level),
        cmocka_unit_test(streamed_equals_whole),
        cmocka_unit_test(auto_keeps_the_codes_and_the_sound),
        cmocka_unit_test(a_stated_precision_applies_to_both_halves),
        cmocka_unit_test(each_step_loads_alone_and_knows_every_size),
        cmocka_unit_test(wrong_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
