/* Tiny GPT-NeoX models against transformers. */
#include <stdlib.h>
#include <string.h>

#include "neox/run.h"

#include "backends/cpu/levels.h"

static const char *const NAMES[] = { "parallel", "sequential", "wide" };

static utter_model *open_tiny(const char *name, utter_precision precision)
{
    return open_text_model(tiny_checkpoint("neox", name), precision);
}

/* bf16 and q8 keep the rule for `auto`. The error of q16 is over 10 times smaller, and that of q4
 * 16 times larger, and a divergence goes by its square. Guessing would give over 2. */
static void check_precisions(const char *name)
{
    static const double bounds[] = { [UTTER_PRECISION_BF16] = 0.01,
                                     [UTTER_PRECISION_Q16] = 1e-4,
                                     [UTTER_PRECISION_Q8] = 0.01,
                                     [UTTER_PRECISION_Q4] = 0.5 };
    const double error = logit_error(open_tiny(name, UTTER_PRECISION_F32), name);
    print_message("%-8s %-10s f32 within %.1e; KL", utter_cpu_level(), name, error);
    require(error < LOGIT_TOLERANCE);
    for (size_t precision = UTTER_PRECISION_BF16; precision < COUNT_OF(bounds); precision++) {
        const double kl = logit_divergence(open_tiny(name, precision), name);
        print_message(" %.1e", kl);
        require(kl < bounds[precision]);
    }
    print_message("\n");
}

static void logits_match_at_every_level(void **state)
{
    (void)state;
    for (int level = 0; cpu_level_at(level); level++) {
        const cpu_level *next = cpu_level_at(level + 1);
        if (next && strcmp(next->name, cpu_level_at(level)->name) == 0) continue;
        setenv("UTTER_CPU", cpu_level_at(level)->name, 1);
        for (size_t i = 0; i < COUNT_OF(NAMES); i++)
            check_precisions(NAMES[i]);
    }
    unsetenv("UTTER_CPU");
}

/* Taking the centre out of the output matrix must not show in the logits. */
static void lower_precisions_keep_the_level_of_the_logits(void **state)
{
    (void)state;
    require(logit_error(open_tiny("parallel", UTTER_PRECISION_Q16), "parallel") < 0.01);
}

static void a_wrong_detail_fails(void **state)
{
    (void)state;
    static const char *const edits[][3] = {
        { "parallel", "\"gelu\"", "\"gelu_new\"" },
        { "parallel", "0.25", "0.5" },
        { "parallel", "10000", "9000" },
        { "parallel", "residual\": true", "residual\": false" },
        { "sequential", "0.01", "1e-5" },
        { "sequential", "500.0", "10000" },
        { "sequential", "bias\": true", "bias\": false" },
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        const char *folder = edited_checkpoint(edits[i][0], edits[i][1], edits[i][2]);
        require(logit_error(open_text_model(folder, UTTER_PRECISION_F32), edits[i][0]) >
                2 * LOGIT_TOLERANCE);
    }
}

static void steps_and_threads_change_no_bit(void **state)
{
    (void)state;
    int count;
    int32_t *ids = stage_ids("sequential", "ids", &count);
    for (uint32_t precision = 0; precision <= UTTER_PRECISION_Q4; precision++) {
        float *logits[3];
        for (uint32_t i = 0; i < COUNT_OF(logits); i++) {
            utter_model *model;
            assert_ok(utter_model_open(tiny_checkpoint("neox", "sequential"),
                                       OPTIONS(.threads = i + 1, .precision = precision), &model));
            logits[i] = all_logits(model, ids, count, (int[]){ count, 1, 13 }[i]);
            require(results_agree(
                logits[0], logits[i], (size_t)count * utter_model_vocabulary_size(model),
                precision == UTTER_PRECISION_F32 ? GGML_F32_DB : GGML_ROUNDED_DB));
            utter_model_close(model);
        }
        for (size_t i = 0; i < COUNT_OF(logits); i++)
            free(logits[i]);
    }
    free(ids);
}

static void greedy_text_matches(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        utter_model *model = open_tiny(NAMES[i], UTTER_PRECISION_F32);
        utter_completion *c;
        assert_ok(utter_completion_open(
            model, COMPLETING(.settings = LIST("temperature=0", "max_tokens=20")), &c));
        buffer want = stage_text(model, NAMES[i], "greedy");
        assert_memory_equal(take_turn(c, "The ferry left"), want.data, want.size + 1);
        buffer_free(&want);
        utter_completion_free(c);
        utter_model_close(model);
    }
}

static void tokens_and_scores_match(void **state)
{
    (void)state;
    utter_model *model = open_tiny("sequential", UTTER_PRECISION_F32);
    buffer prose = read_file(TESTS_DIR "/data/neox/prose.txt");
    enum { COUNT = 150 };
    int32_t ids[COUNT];
    size_t count;
    assert_ok(utter_tokenize(model, prose.data, prose.size, 0, ids, COUNT, &count));
    require(count > COUNT);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(ids[i], reference_stage("neox", "sequential", "ids").values[i]);

    float got[COUNT - 1];
    assert_ok(utter_score(model, ids, COUNT, got));
    for (int i = 0; i < COUNT - 1; i++)
        require(fabsf(got[i] - reference_stage("neox", "sequential", "logprobs").values[i]) <
                2 * LOGIT_TOLERANCE);

    assert_fails(utter_score(model, ids, 1, got), UTTER_EINVAL, "from 2 to 160");
    assert_fails(utter_score(model, ids, 161, got), UTTER_ELIMIT, "from 2 to 160");
    assert_fails(utter_score(model, (int32_t[]){ 5, 301 }, 2, got), UTTER_EINVAL, "0 to 300");
    assert_fails(utter_score(model, (int32_t[]){ -1, 5 }, 2, got), UTTER_EINVAL, "0 to 300");

    assert_ok(utter_tokenize(model, "<|endoftext|>", 13, 0, ids, 1, &count));
    require(count == 1 && ids[0] == 0);
    assert_ok(utter_tokenize(model, "<|endoftext|>", 13, UTTER_TEXT_PLAIN, NULL, 0, &count));
    require(count > 1);
    assert_fails(utter_tokenize(model, "a\xFF", 2, 0, ids, 1, &count), UTTER_EFORMAT, "UTF-8");
    buffer_free(&prose);
    utter_model_close(model);
}

static double divergence_with(tensor_set tensors)
{
    const char *path = model_with_tensors(tiny_checkpoint("neox", "parallel"), tensors);
    return logit_divergence(open_text_model(path, UTTER_PRECISION_AUTO), "parallel");
}

static void outliers_make_auto_back_off(void **state)
{
    (void)state;
    const tensor_set all = tensors_with_outliers(tiny_tensors("neox", "parallel"),
                                                 "post_attention_layernorm", "h_to_4h.weight");
    require(divergence_with(all) < 0.01);
    setenv("UTTER_MIX", "fastest", 1);
    require(divergence_with(all) > 0.01);
    unsetenv("UTTER_MIX");
}

static void scale_rows(tensor_set tensors, float factor, size_t period, size_t first)
{
    for (checkpoint_tensor *t = tensors.items; t < tensors.items + tensors.count; t++) {
        const size_t count = checkpoint_values(t), width = count / t->shape[0];
        for (size_t i = 0; i < count; i++)
            if (i / width % period >= first) ((float *)t->values)[i] *= factor;
    }
}

/* Values are the last third of each head's rows. */
static void values_beyond_fp16_keep_the_rule(void **state)
{
    (void)state;
    const tensor_set all = tiny_tensors("neox", "parallel");
    scale_rows(tensors_with(all, "query_key_value"), 0x1p20f, 192, 128);
    scale_rows(tensors_with(all, "attention.dense.weight"), 0x1p-20f, 1, 0);
    require(divergence_with(all) < 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logits_match_at_every_level),
        cmocka_unit_test(lower_precisions_keep_the_level_of_the_logits),
        cmocka_unit_test(a_wrong_detail_fails),
        cmocka_unit_test(steps_and_threads_change_no_bit),
        cmocka_unit_test(greedy_text_matches),
        cmocka_unit_test(tokens_and_scores_match),
        cmocka_unit_test(outliers_make_auto_back_off),
        cmocka_unit_test(values_beyond_fp16_keep_the_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
