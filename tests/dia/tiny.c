/* Both releases against their makers' code, on tiny random weights. */
#include <math.h>
#include <string.h>

#include "dia/logits.h"
#include "models/dia/sampling.h"

enum { CHANNELS = 9, VOCABULARY = 1028, EOS = 1024, RUNS = 6 };

static const char *const MODELS[] = { "tiny", "small", "april" };

static void logits_match_at_every_level(void **state)
{
    (void)state;
    const char *level;
    for (int l = 0; (level = use_cpu_level(l)); l++) {
        for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
            utter_model *model = open_dia(MODELS[i], 2, UTTER_PRECISION_F32);
            const rows with = fed_logits(model, script_text(0), 80);
            const double worst =
                fmax(worst_error(with, MODELS[i], "with"),
                     worst_error(fed_logits(model, NULL, 1), MODELS[i], "without"));
            print_message("%s, %s: within %.1e\n", MODELS[i], level, worst);
            assert_true(worst < 1e-4);
            assert_true(results_agree(with.values, fed_logits(model, script_text(0), 1).values,
                                      with.count * with.width, GGML_F32_DB));
            utter_model_close(model);
        }
    }
}

static void greedy_codes_match_token_for_token(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
        utter_model *model = open_dia(MODELS[i], 2, UTTER_PRECISION_F32);
        for (int run = 0; run < RUNS; run++) {
            const spoken got = greedy_run(model, MODELS[i], run);
            if (!rows_equal(stored_codes(MODELS[i], run), got.codes))
                fail_test("%s, run %d: the codes differ", MODELS[i], run);
            assert_int_equal(count_of_words(got.warnings, "length limit"), run % 2);
        }
        utter_model_close(model);
    }
}

static void the_sound_matches_transformers(void **state)
{
    (void)state;
    enum { STEP = 31 };
    utter_model *model = open_dia("tiny", 2, UTTER_PRECISION_F32);
    const rows all = greedy_run(model, "tiny", 5).samples;
    float *some = kept_rows(DIV_UP(all.count, STEP), 1);
    for (size_t i = 0; i < all.count; i += STEP)
        some[i / STEP] = all.values[i];
    assert_close("audio", rows_of(reference_stage("dia", "tiny", "audio5")),
                 (rows){ { some }, DIV_UP(all.count, STEP), 1 }, F32_LEAST_DB);
    utter_model_close(model);
}

/* As drawn_logits() in tests/reference/dia_tiny.py. */
static const float *drawn_logits(int kind)
{
    static const float eos[] = { [1] = 6, [2] = 3.9f, [3] = 5 };
    float *with = (float *)random_rows(50 + kind, (size_t)2 * CHANNELS, VOCABULARY, 4).values;
    float *without = with + CHANNELS * VOCABULARY;
    for (int i = 0; i < CHANNELS * VOCABULARY; i++) {
        without[i] = with[i] + without[i] / 16;
        if (kind >= 1 && kind <= 3 && i % VOCABULARY == EOS)
            without[i] = (with[i] = eos[kind]) - 0.1f;
        if (kind == 4 && i % VOCABULARY > EOS) without[i] = with[i] = 9;
    }
    return with;
}

static distribution filter(dia_guide *guide, const float *logits, int channel, code_run run)
{
    distribution d;
    const float *with = logits + channel * VOCABULARY;
    assert_ok(dia_guide_filter(guide, channel, with, with + CHANNELS * VOCABULARY, run, &d));
    return d;
}

static float probability_of(distribution d, int id)
{
    for (size_t i = 0; i < d.count; i++)
        if (d.at[i].id == id) return d.at[i].probability;
    return 0;
}

static dia_guide guide_for(bool april, sampler_settings settings)
{
    static const dia_config configs[] = { { .vocabulary = VOCABULARY, .eos = EOS },
                                          { .vocabulary = VOCABULARY, .eos = EOS, .april = true } };
    dia_guide guide;
    assert_ok(dia_guide_init(&guide, &configs[april], 3, settings));
    return guide;
}

static void the_filtered_distribution_is_the_makers(void **state)
{
    (void)state;
    for (int april = 0; april < 2; april++) {
        dia_guide guide = guide_for(april, (sampler_settings){ 1.3f, 45, 0.9f, 1, 0, 0 });
        for (int kind = 0; kind < 5; kind++) {
            const reference want =
                reference_stage("dia", april ? "april" : "tiny", named("filtered%d", kind).text);
            const float *logits = drawn_logits(kind), *row = want.values;
            for (int channel = 0; channel < CHANNELS; channel++) {
                const distribution got = filter(&guide, logits, channel, (code_run){ 0 });
                size_t count = 0;
                for (; row < want.values + want.count && (int)row[0] == channel; row += 3, count++)
                    assert_true(fabsf(probability_of(got, (int)row[1]) - row[2]) < 1e-6f);
                assert_int_equal(got.count, count);
            }
        }
        dia_guide_free(&guide);
    }
}

static void a_short_list_of_banned_ids_gives_the_best_code(void **state)
{
    (void)state;
    dia_guide three = guide_for(false, (sampler_settings){ 1, 3, 1, 1, 0, 0 });
    dia_guide greedy = guide_for(false, (sampler_settings){ 0, 0, 1, 1, 0, 0 });
    for (int channel = 0; channel < CHANNELS; channel++) {
        const distribution got = filter(&three, drawn_logits(4), channel, (code_run){ 0 });
        assert_int_equal(got.count, 1);
        assert_int_equal(got.at->id,
                         filter(&greedy, drawn_logits(4), channel, (code_run){ 0 }).at->id);
    }
    dia_guide_free(&three);
    dia_guide_free(&greedy);
}

static void the_penalty_grows_with_the_run(void **state)
{
    (void)state;
    dia_guide guide = guide_for(true, (sampler_settings){ 1, 0, 1, 2, 0, 0 });
    float *logits = kept_rows((size_t)2 * CHANNELS, VOCABULARY);
    for (int sign = -1; sign <= 1; sign += 2) {
        logits[7] = logits[CHANNELS * VOCABULARY + 7] = (float)sign;
        for (int length = 0; length < 3; length++) {
            const distribution d = filter(&guide, logits, 0, (code_run){ 7, length });
            const float logit = logf(probability_of(d, 7) / probability_of(d, 8));
            assert_true(fabsf(logit - ldexpf((float)sign, -sign * length)) < 1e-5f);
        }
    }
    dia_guide_free(&guide);
}

static void lower_precisions_stay_close(void **state)
{
    (void)state;
    static const struct {
        utter_precision precision;
        const char *type;
        double most;
    } cases[] = { { UTTER_PRECISION_AUTO, "q8", 0.01 },
                  { UTTER_PRECISION_Q8, "q8", 0.01 },
                  { UTTER_PRECISION_Q16, "q16", 1e-4 },
                  { UTTER_PRECISION_BF16, "bf16", 0.01 },
                  { UTTER_PRECISION_Q4, "q4", 0.2 } };
    utter_model *exact = open_dia("april", 2, UTTER_PRECISION_F32);
    const rows want = fed_logits(exact, script_text(0), 80);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        utter_model *model = open_dia("april", 2, cases[i].precision);
        const double divergence =
            mean_divergence(want, fed_logits(model, script_text(0), 80), VOCABULARY);
        print_message("%s: mean KL %.1e\n", utter_model_precision(model), divergence);
        assert_true(divergence > 0 && divergence < cases[i].most);
        assert_non_null(strstr(utter_model_precision(model), cases[i].type));
        utter_model_close(model);
    }
    utter_model_close(exact);
}

static rows guided_logits(const char *path, utter_precision precision)
{
    utter_model *model;
    assert_ok(try_open_dia(path, dac_part("small"), 2, precision, &model));
    const float scale = network_of(model)->checkpoint.config.cfg_scale;
    const rows with = fed_logits(model, script_text(0), 80), without = fed_logits(model, NULL, 80);
    for (size_t i = 0; i < with.count * with.width; i++)
        ((float *)with.values)[i] += scale * (with.values[i] - without.values[i]);
    utter_model_close(model);
    return with;
}

static void outliers_make_auto_back_off(void **state)
{
    (void)state;
    const tensor_set all = dia_tensors("small"), layers = tensors_with(all, "decoder.");
    const tensor_set changed =
        tensors_joined(tensors_without(all, "decoder."),
                       tensors_with_outliers(layers, "pre_mlp_norm", "gate_up_proj"));
    const char *path = save_dia(changed, "model.safetensors", "small");
    const rows exact = guided_logits(tiny_dia("small"), UTTER_PRECISION_F32);
    const int vocabulary = exact.width / 2;
    require(mean_divergence(exact, guided_logits(path, UTTER_PRECISION_F32), vocabulary) < 1e-6);
    require(mean_divergence(exact, guided_logits(path, UTTER_PRECISION_Q8), vocabulary) > 0.01);
    require(mean_divergence(exact, guided_logits(path, UTTER_PRECISION_AUTO), vocabulary) < 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logits_match_at_every_level),
        cmocka_unit_test(greedy_codes_match_token_for_token),
        cmocka_unit_test(the_sound_matches_transformers),
        cmocka_unit_test(the_filtered_distribution_is_the_makers),
        cmocka_unit_test(a_short_list_of_banned_ids_gives_the_best_code),
        cmocka_unit_test(the_penalty_grows_with_the_run),
        cmocka_unit_test(lower_precisions_stay_close),
        cmocka_unit_test(outliers_make_auto_back_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
