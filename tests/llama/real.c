/* The published SmolLM2-135M-Instruct against transformers in f32. The stages are:
 *
 *   ids, logprobs   of neox/prose.txt, as for Pythia in support/reference.h
 *   odd             the ids of odd.txt
 *   greedyN         the 16 tokens that follow each prompt */
#include <stdlib.h>

#include "neox/run.h"

#define MODEL "smollm2-135m-instruct"
#define AUTO_MOST_KL 0.01

static utter_model *exact;

static reference stage(const char *name)
{
    return reference_stage("llama", "smollm2", name);
}

static void ids_match(void **state)
{
    (void)state;
    require(tokenizes_as(exact, TESTS_DIR "/data/neox/prose.txt", stage("ids")));
    require(tokenizes_as(exact, TESTS_DIR "/data/llama/odd.txt", stage("odd")));
}

static void greedy_text_matches(void **state)
{
    (void)state;
    static const char *const prompts[] = { "The ferry left", "def mean(values):\n    total",
                                           "In 1874, the" };
    for (int i = 0; i < (int)COUNT_OF(prompts); i++) {
        const reference ids = case_stage("llama", "smollm2", "greedy", i);
        buffer want = { 0 };
        for (size_t k = 0, size; k < ids.count; k++) {
            const char *bytes = utter_token_bytes(exact, (int32_t)ids.values[k], &size);
            assert_ok(buffer_append(&want, bytes, size));
        }
        utter_completion *c;
        assert_ok(utter_completion_open(
            exact, COMPLETING(.settings = LIST("temperature=0", "max_tokens=16")), &c));
        assert_string_equal(take_turn(c, prompts[i]), buffer_text(&want));
        utter_completion_free(c);
        buffer_free(&want);
    }
}

static void f32_matches_and_auto_keeps_the_rule(void **state)
{
    (void)state;
    const reference stored = stage("ids"), logprobs = stage("logprobs");
    const int count = (int)logprobs.count, vocabulary = (int)utter_model_vocabulary_size(exact);
    int32_t *ids = calloc(stored.count, sizeof *ids);
    double *row = calloc(vocabulary, sizeof *row), worst = 0, kl = 0;
    require(ids && row);
    for (size_t i = 0; i < stored.count; i++)
        ids[i] = (int32_t)stored.values[i];

    utter_model *fast = open_text_model(MODEL, UTTER_PRECISION_AUTO);
    float *want = all_logits(exact, ids, count, count), *got = all_logits(fast, ids, count, count);
    for (int t = 0; t < count; t++) {
        const size_t at = (size_t)t * vocabulary;
        log_softmax(row, want + at, vocabulary);
        worst = MAX(worst, fabs(row[ids[t + 1]] - logprobs.values[t]));
        kl += divergence(want + at, got + at, vocabulary) / count;
    }
    print_message("%d tokens: f32 within %.1e; auto (%s) has a mean KL of %.1e\n", count, worst,
                  utter_model_precision(fast), kl);
    free(want);
    free(got);
    free(row);
    free(ids);
    utter_model_close(fast);
    require(worst < 1e-3);
    require(kl < AUTO_MOST_KL);
}

int main(void)
{
    exact = open_exact_or_skip(MODEL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_match),
        cmocka_unit_test(greedy_text_matches),
        cmocka_unit_test(f32_matches_and_auto_keeps_the_rule),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(exact);
    return failures;
}
