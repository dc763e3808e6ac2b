/* A published Pythia against transformers, and its fast precisions against f32. Built once for each
 * MODEL; tests/reference/neox_real.py made the references. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "neox/foreign.h"
#include "neox/run.h"

#include "hub/hub.h"

#define F32_MOST_KL 0.001
#define FAST_MOST_KL 0.01

static utter_model *exact;
static int32_t *ids;
static float *exact_logits;
static int count, vocabulary;

/* The reference keeps the likeliest tokens, and lumps the rest together. */
static double divergence_from_transformers(const float *logits)
{
    const reference top = reference_stage("neox", MODEL, "top_ids");
    const float *p = reference_stage("neox", MODEL, "top_logprobs").values;
    const float *p_rest = reference_stage("neox", MODEL, "rest_logprob").values;
    double *q = calloc(vocabulary, sizeof *q), sum = 0;
    require(q);
    for (int t = 0; t < count; t++) {
        log_softmax(q, logits + (size_t)t * vocabulary, vocabulary);
        double rest = 1;
        for (size_t i = t * top.columns; i < (t + 1) * top.columns; i++) {
            const double got = q[(int)top.values[i]];
            sum += exp((double)p[i]) * (p[i] - got);
            rest -= exp(got);
        }
        sum += exp((double)p_rest[t]) * (p_rest[t] - log(rest));
    }
    free(q);
    return sum / count;
}

static void f32_matches_transformers(void **state)
{
    (void)state;
    const double kl = divergence_from_transformers(exact_logits);
    print_message("f32: mean KL %.1e over %d tokens\n", kl, count);
    require(kl < F32_MOST_KL);
}

static void greedy_text_matches(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        char prompt_stage[32], greedy_stage[32];
        snprintf(prompt_stage, sizeof prompt_stage, "prompt%d", i);
        snprintf(greedy_stage, sizeof greedy_stage, "greedy%d", i);
        buffer prompt = stage_text(exact, MODEL, prompt_stage),
               want = stage_text(exact, MODEL, greedy_stage);
        utter_completion *c;
        assert_ok(utter_completion_open(
            exact, COMPLETING(.settings = LIST("temperature=0", "max_tokens=32")), &c));
        assert_string_equal(take_turn(c, prompt.data), want.data);
        utter_completion_free(c);
        buffer_free(&prompt);
        buffer_free(&want);
    }
}

/* Against our f32 over the whole vocabulary, and against transformers. */
static double fast_divergence(const char *path, utter_precision precision, const char *label)
{
    utter_model *model = open_text_model(path, precision);
    float *logits = all_logits(model, ids, count, count);
    double whole = 0;
    for (size_t at = 0; at < (size_t)count * vocabulary; at += vocabulary)
        whole += divergence(exact_logits + at, logits + at, vocabulary) / count;
    const double lumped = divergence_from_transformers(logits);
    print_message("%s (%s): mean KL %.1e, and %.1e from transformers\n", label,
                  utter_model_precision(model), whole, lumped);
    free(logits);
    utter_model_close(model);
    require(isfinite(lumped));
    return MAX(whole, lumped);
}

static void fast_precisions_keep_the_rule(void **state)
{
    (void)state;
    require(fast_divergence(MODEL, UTTER_PRECISION_AUTO, "auto") < FAST_MOST_KL);
    require(fast_divergence(MODEL, UTTER_PRECISION_Q8, "q8") < FAST_MOST_KL);
    require(fast_divergence(MODEL, UTTER_PRECISION_Q16, "q16") < FAST_MOST_KL);
    require(fast_divergence(MODEL, UTTER_PRECISION_BF16, "bf16") < FAST_MOST_KL);
    fast_divergence(MODEL, UTTER_PRECISION_Q4, "q4"); /* for the record: it has no bound */

    const char *file = scratch_path("converted.gguf");
    assert_ok(utter_convert(MODEL, NULL, file));
    require(fast_divergence(file, UTTER_PRECISION_AUTO, "converted") < FAST_MOST_KL);
}

static const char *cached_file(const char *file)
{
    char *path;
    assert_ok(hub_fetch("EleutherAI/" MODEL, file, NULL, &path));
    return keep_until_exit(path);
}

static tensor_set published_tensors(void)
{
    static const char *const modules[] = { "input_layernorm",   "post_attention_layernorm",
                                           "attention.dense",   "attention.query_key_value",
                                           "mlp.dense_h_to_4h", "mlp.dense_4h_to_h" };
    tensor_set names = { 0 };
    for (const char *const *outer =
             LIST("gpt_neox.embed_in.weight", "embed_out.weight",
                  "gpt_neox.final_layer_norm.weight", "gpt_neox.final_layer_norm.bias");
         *outer; outer++)
        names =
            tensors_joined(names, one_tensor((checkpoint_tensor){ *outer, .type = WEIGHT_F32 }));
    for (int i = 0; i < 6 * 12; i++) {
        const char *inner = keep_until_exit(string_printf(
            "gpt_neox.layers.%d.%s.%s", i / 12, modules[i / 2 % 6], i % 2 ? "bias" : "weight"));
        names = tensors_joined(names, one_tensor((checkpoint_tensor){ inner, .type = WEIGHT_F32 }));
    }
    return tensors_read_from(names, cached_file("model.safetensors"));
}

static void outliers_make_auto_back_off(void **state)
{
    (void)state;
    if (strcmp(MODEL, "pythia-70m") != 0) skip(); /* One size shows it. */
    const char *folder = keep_until_exit(path_beside(cached_file("config.json"), "."));
    const char *path = model_with_tensors(
        folder,
        tensors_with_outliers(published_tensors(), "post_attention_layernorm", "h_to_4h.weight"));
    require(fast_divergence(path, UTTER_PRECISION_Q8, "outliers, q8") > 10 * FAST_MOST_KL);
    require(fast_divergence(path, UTTER_PRECISION_AUTO, "outliers, auto") < FAST_MOST_KL);

    const char *file = scratch_path("outliers.gguf");
    assert_ok(utter_convert(path, NULL, file));
    require(fast_divergence(file, UTTER_PRECISION_AUTO, "outliers, converted") < FAST_MOST_KL);
}

/* Each is the order that its keys speak against. */
static void llama_cpps_files_run_in_either_order(void **state)
{
    (void)state;
    const char *folder = keep_until_exit(path_beside(cached_file("config.json"), "."));
    for (int grouped = 0; grouped < 2; grouped++) {
        const foreign_form form = { NULL, grouped ? NULL : "tokenizer.ggml.pre", "olmo", grouped };
        const char *path = foreign_gguf(folder, form);
        require(fast_divergence(path, UTTER_PRECISION_AUTO, grouped ? "grouped" : "interleaved") <
                FAST_MOST_KL);
    }
}

static int run_exact(void **state)
{
    (void)state;
    ids = stage_ids(MODEL, "ids", &count);
    vocabulary = (int)utter_model_vocabulary_size(exact);
    exact_logits = all_logits(exact, ids, count, count);
    return 0;
}

int main(void)
{
    exact = open_exact_or_skip(MODEL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_matches_transformers),
        cmocka_unit_test(greedy_text_matches),
        cmocka_unit_test(fast_precisions_keep_the_rule),
        cmocka_unit_test(outliers_make_auto_back_off),
        cmocka_unit_test(llama_cpps_files_run_in_either_order),
    };
    const int failures = cmocka_run_group_tests(tests, run_exact, NULL);
    free(exact_logits);
    free(ids);
    utter_model_close(exact);
    return failures;
}
