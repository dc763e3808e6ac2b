/* The streaming coder: its results, its independence of how it is driven, and its checks. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "cli/codec_models.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define WAY(...) ((utter_coder_options){ sizeof(utter_coder_options), .from = __VA_ARGS__ })

typedef struct {
    rows left;
    size_t most; /* in one call; 0 for no limit */
    int calls_after_the_end;
    utter_coder *to_cancel;
} feed;

static int give_rows(void *user, void *to, size_t capacity, size_t *count)
{
    feed *f = user;
    require(capacity > 0 && f->calls_after_the_end == 0);
    *count = MIN(f->left.count, f->most ? MIN(f->most, capacity) : capacity);
    memcpy(to, f->left.values, *count * f->left.width * sizeof(float));
    f->left.values += *count * f->left.width;
    f->left.count -= *count;
    f->calls_after_the_end += *count == 0;
    utter_coder_cancel(f->to_cancel);
    return 0;
}

static utter_status read_all(utter_coder *coder, size_t read_size, rows *out)
{
    const size_t row = utter_coder_width(coder) * sizeof(float);
    buffer all = { 0 };
    utter_status status = UTTER_OK;
    for (size_t count = 1; status == UTTER_OK && count;) {
        assert_ok(buffer_reserve(&all, read_size * row));
        status = utter_coder_read(coder, all.data + all.size, read_size, &count);
        buffer_set_size(&all, all.size + count * row);
    }
    *out =
        (rows){ .values = keep_until_exit(all.data), all.size / row, (int)(row / sizeof(float)) };
    return status;
}

static utter_status try_code(const utter_model *model, utter_coder_options o, feed input,
                             size_t read_size, rows *out)
{
    o.width = input.left.width;
    utter_coder *coder;
    TRY(utter_coder_open(model, &o, give_rows, &input, &coder));
    const utter_status status = read_all(coder, read_size, out);
    if (status != UTTER_OK) assert_int_equal(read_all(coder, read_size, out), status);
    utter_coder_free(coder);
    return status;
}

static rows code(const utter_model *model, utter_coder_options o, rows input)
{
    rows out;
    assert_ok(try_code(model, o, (feed){ .left = input }, 1000, &out));
    return out;
}

static utter_status refusal(const utter_model *model, utter_coder_options o, rows input)
{
    return try_code(model, o, (feed){ .left = input }, 3, &(rows){ 0 });
}

static utter_model *open_tiny(const char *variable, uint32_t threads)
{
    return open_model(getenv(variable), threads, UTTER_PRECISION_F32);
}

static reference dac_stage(const char *stage)
{
    return reference_stage("dac", "tiny", stage);
}

static void every_way_gives_the_makers_result(void **state)
{
    (void)state;
    utter_model *m = open_tiny("DAC", 2);
    const rows codes = codes_of(dac_stage("codes4")), latents = rows_of(dac_stage("latents4"));
    const rows restored = rows_of(dac_stage("restored4")), audio = rows_of(dac_stage("audio4"));
    assert_close("latents", latents, code(m, WAY(UTTER_AUDIO, UTTER_LATENTS), dac_audio()), 70);
    require(rows_equal(codes, code(m, WAY(UTTER_AUDIO, UTTER_CODES), dac_audio())));
    require(rows_equal(codes, code(m, WAY(UTTER_LATENTS, UTTER_CODES), latents)));
    assert_close("restored", restored, code(m, WAY(UTTER_CODES, UTTER_LATENTS), codes), 70);
    assert_close("from codes", audio, code(m, WAY(UTTER_CODES, UTTER_AUDIO), codes), 70);
    assert_close("from latents", audio, code(m, WAY(UTTER_LATENTS, UTTER_AUDIO), restored), 70);
    require(rows_equal(
        first_columns(codes, 4),
        code(m, WAY(UTTER_AUDIO, UTTER_CODES, .settings = LIST("n_quantizers=4")), dac_audio())));

    const utter_codec_facts want = { 44100, 1, 512, 64, 9, 1024, 1 };
    assert_memory_equal(utter_model_codec(m), &want, sizeof want);
    assert_int_equal(utter_model_abilities(m), UTTER_CAN_ENCODE | UTTER_CAN_DECODE);
    assert_int_equal(utter_model_sample_rate(m), 44100);
    utter_model_close(m);
}

static void results_do_not_depend_on_threads_or_sizes(void **state)
{
    (void)state;
    const struct {
        const char *model;
        uint32_t from, to;
        rows input;
    } cases[] = {
        { "DAC", UTTER_AUDIO, UTTER_CODES, first_rows(dac_audio(), 2500) },
        { "DAC", UTTER_CODES, UTTER_AUDIO, random_codes(1, 5, 3, 1024) },
        { "ENCODEC", UTTER_AUDIO, UTTER_LATENTS, first_rows(encodec_audio(), 2500) },
        { "ENCODEC", UTTER_CODES, UTTER_AUDIO, random_codes(2, 9, 4, 16) },
        { "VOCOS", UTTER_CODES, UTTER_AUDIO, random_codes(3, 9, 4, 16) },
        { "ACE", UTTER_AUDIO, UTTER_CODES, first_rows(ace_audio(), 3400) },
        { "ACE", UTTER_CODES, UTTER_HINTS, random_codes(4, 7, 1, 64000) },
        { "ACE", UTTER_LATENTS, UTTER_AUDIO, first_rows(ace_latents(), 5) },
    };
    static const size_t sizes[] = { 100000, 1, 7 };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rows first, got;
        for (size_t run = 0; run < COUNT_OF(sizes); run++) {
            utter_model *m = open_model(getenv(cases[i].model), run + 1, UTTER_PRECISION_AUTO);
            const feed input = { cases[i].input, .most = sizes[(run + 1) % COUNT_OF(sizes)] };
            assert_ok(try_code(m, WAY(cases[i].from, cases[i].to), input, sizes[run], &got));
            if (run == 0) first = got;
            if (!got.count || !rows_equal(first, got)) fail_test("case %zu, run %zu", i, run);
            utter_model_close(m);
        }
    }
}

static void bad_input_is_named(void **state)
{
    (void)state;
    utter_model *m = open_tiny("SMALL_DAC", 1);
    const utter_coder_options encode = WAY(UTTER_AUDIO, UTTER_CODES);
    const utter_coder_options decode = WAY(UTTER_CODES, UTTER_AUDIO);
    const utter_coder_options quantise = WAY(UTTER_LATENTS, UTTER_CODES);
    const rows audio = random_rows(1, 9000, 1, 1), codes = random_codes(2, 900, 2, 32);
    const rows latents = random_rows(3, 9, (int)utter_model_codec(m)->latent_width, 1);

    assert_fails(refusal(m, decode, with_code(codes, 899, 1, 32)), UTTER_EFORMAT,
                 "code 32 in codebook 1 at frame 899");
    assert_fails(refusal(m, decode, with_code(codes, 0, 0, -1)), UTTER_EFORMAT,
                 "code -1 in codebook 0 at frame 0");
    assert_fails(refusal(m, encode, with_float(audio, 8999, 0, NAN)), UTTER_EFORMAT,
                 "NaN or infinity in channel 0 at sample 8999");
    assert_fails(refusal(m, quantise, with_float(latents, 4, 2, -INFINITY)), UTTER_EFORMAT,
                 "channel 2 at frame 4");

    assert_fails(refusal(m, decode, random_codes(2, 9, 3, 32)), UTTER_EINVAL, "3 codebooks");
    assert_fails(refusal(m, encode, random_rows(1, 99, 2, 1)), UTTER_EINVAL, "2 channels");
    assert_fails(refusal(m, quantise, random_rows(1, 9, 5, 1)), UTTER_EINVAL, "5 channels");

    assert_fails(refusal(m, encode, first_rows(audio, 0)), UTTER_EEMPTY, "empty");
    assert_fails(refusal(m, decode, first_rows(codes, 0)), UTTER_EEMPTY, "empty");
    assert_fails(refusal(m, quantise, first_rows(latents, 0)), UTTER_EEMPTY, "empty");
    utter_model_close(m);

    m = open_tiny("ACE", 1);
    assert_fails(refusal(m, encode, first_rows(ace_audio(), 479)), UTTER_EEMPTY, "480 samples");
    assert_int_equal(code(m, encode, first_rows(ace_audio(), 480)).count, 1);
    utter_model_close(m);
}

/* Whichever step it happens in, no such result leaves the library. */
static void an_overflow_is_an_error(void **state)
{
    (void)state;
    utter_model *m = open_tiny("ENCODEC", 1);
    const rows audio = random_rows(1, 900, 1, FLT_MAX);
    const rows latents = random_rows(2, 9, (int)utter_model_codec(m)->latent_width, FLT_MAX);
    assert_fails(refusal(m, WAY(UTTER_AUDIO, UTTER_LATENTS), audio), UTTER_EFORMAT, "overflowed");
    assert_fails(refusal(m, WAY(UTTER_AUDIO, UTTER_CODES), audio), UTTER_EFORMAT, "overflowed");
    assert_fails(refusal(m, WAY(UTTER_LATENTS, UTTER_CODES), latents), UTTER_EFORMAT, "overflowed");
    assert_fails(refusal(m, WAY(UTTER_LATENTS, UTTER_AUDIO), latents), UTTER_EFORMAT, "overflowed");
    utter_model_close(m);
}

static void ways_that_do_not_exist_are_explained(void **state)
{
    (void)state;
    const rows codes = random_codes(1, 4, 1, 16), audio = first_rows(encodec_audio(), 999);
    utter_model *m = open_tiny("ACE", 1);
    assert_fails(refusal(m, WAY(UTTER_CODES, UTTER_AUDIO), codes), UTTER_EUNSUPPORTED, "a plan");
    assert_fails(refusal(m, WAY(UTTER_CODES, UTTER_LATENTS), codes), UTTER_EUNSUPPORTED, "a plan");
    assert_fails(refusal(m, WAY(UTTER_HINTS, UTTER_AUDIO), ace_latents()), UTTER_EINVAL,
                 "no audio from hints");
    assert_fails(utter_speak(m, "Hello.", NULL, &(utter_stream *){ 0 }), UTTER_EUNSUPPORTED,
                 "do not speak");
    assert_fails(utter_tokenize(m, "a", 1, 0, NULL, 0, &(size_t){ 0 }), UTTER_EUNSUPPORTED, "text");
    utter_model_close(m);

    m = open_tiny("VOCOS", 1);
    assert_int_equal(utter_model_abilities(m), UTTER_CAN_DECODE);
    assert_fails(refusal(m, WAY(UTTER_AUDIO, UTTER_CODES), audio), UTTER_EUNSUPPORTED,
                 "only decodes");
    assert_fails(refusal(m, WAY(UTTER_CODES, UTTER_HINTS), codes), UTTER_EINVAL, "no hints");
    utter_model_close(m);

    const utter_model_options decoder = { sizeof decoder, .to = UTTER_AUDIO };
    assert_ok(utter_model_open(getenv("ENCODEC"), &decoder, &m));
    assert_int_equal(utter_model_abilities(m), UTTER_CAN_DECODE);
    assert_fails(refusal(m, WAY(UTTER_AUDIO, UTTER_CODES), audio), UTTER_EUNSUPPORTED,
                 "not opened to make codes from audio");
    assert_fails(refusal(m, WAY(0, UTTER_AUDIO), codes), UTTER_EINVAL, "one form");
    assert_fails(refusal(m, WAY(UTTER_CODES | UTTER_LATENTS, UTTER_AUDIO), codes), UTTER_EINVAL,
                 "one form");
    assert_fails(refusal(m, WAY(UTTER_CODES, UTTER_AUDIO, .settings = LIST("pace=2")), codes),
                 UTTER_EINVAL, "bandwidth");
    utter_model_close(m);
}

static int give_up(void *user, void *to, size_t capacity, size_t *count)
{
    (void)user, (void)to, (void)capacity;
    *count = 0;
    return 1;
}

static void a_coder_can_be_stopped(void **state)
{
    (void)state;
    utter_model *m = open_tiny("SMALL_DAC", 2);
    const utter_coder_options *encode = &WAY(UTTER_AUDIO, UTTER_CODES);
    utter_coder *coder;
    rows out;
    assert_ok(utter_coder_open(m, encode, give_up, NULL, &coder));
    assert_fails(read_all(coder, 10, &out), UTTER_ECANCELLED, "callback");
    utter_coder_free(coder);

    feed input = { .left = random_rows(1, 1000000, 1, 1) };
    assert_ok(utter_coder_open(m, encode, give_rows, &input, &coder));
    input.to_cancel = coder; /* in the middle of a read that asks for all */
    assert_fails(read_all(coder, input.left.count, &out), UTTER_ECANCELLED, "cancelled");
    require(input.left.count > 0);
    utter_coder_free(coder);

    assert_fails(utter_coder_open(m, encode, NULL, NULL, &coder), UTTER_EINVAL, "null pointer");
    assert_null(coder);
    utter_model_close(m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_gives_the_makers_result),
        cmocka_unit_test(results_do_not_depend_on_threads_or_sizes),
        cmocka_unit_test(bad_input_is_named),
        cmocka_unit_test(an_overflow_is_an_error),
        cmocka_unit_test(ways_that_do_not_exist_are_explained),
        cmocka_unit_test(a_coder_can_be_stopped),
    };
    export_codecs();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
