/* utter tokenize, perplexity, convert, bench and complete --token-test, on text models. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/measures.h"
#include "cli/text_models.h"
#include "support/reference.h"
#include "support/tiny_checkpoint.h"

#define TOKENIZE "utter tokenize -m \"$PARALLEL\" "
#define PERPLEXITY "utter perplexity -m \"$PARALLEL\" --precision f32 "

/* Valid until the next call. */
static const char *prompt_ids(const char *separator)
{
    static buffer list;
    buffer_free(&list);
    const reference ids = reference_stage("neox", "parallel", "prompt");
    for (size_t i = 0; i < ids.count; i++)
        assert_ok(buffer_printf(&list, "%s%.0f", i ? separator : "", ids.values[i]));
    return buffer_text(&list);
}

static void tokenize_prints_the_makers_ids(void **state)
{
    (void)state;
    run_ok("echo %s > want && printf '" PROMPT "' > text", prompt_ids(" "));
    static const char *const sources[] = { PROMPT, "-f text", "< text" };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        run_ok(TOKENIZE "%s > got && cmp got want", sources[i]);
    assert_string_equal(run_ok(TOKENIZE "''")->output.data, "\n");
    assert_string_equal(run_ok(TOKENIZE "'<|endoftext|>'")->output.data, "0\n");
    run_ok("test $(" TOKENIZE "--plain '<|endoftext|>' | wc -w) -gt 1");
    assert_contains(&run_ok(TOKENIZE "'  ' --json")->errors, "\"tokens\":1,");
    /* U+0958 has three bytes, and its normal form six. */
    assert_contains(&run_ok(TOKENIZE "'\xE0\xA5\x98' --json")->errors, "\"tokens\":6,");
}

static void the_tokenizer_needs_no_weights(void **state)
{
    (void)state;
    run_ok("cp -r \"$PARALLEL\" cut && truncate -s 9 cut/*.safetensors");
    assert_string_equal(run_ok("utter tokenize -m cut '<|endoftext|>'")->output.data, "0\n");
    run_ok("echo '<|endoftext|> => 0' | utter complete -m cut -tt -");
    assert_one_line(run("utter complete -m cut hello"), 1, "model.safetensors");
}

static void a_file_loses_only_its_mark_and_the_cr_of_crlf(void **state)
{
    (void)state;
    static const char saved[] = "\xEF\xBB\xBF"
                                "é\r\n\rb\xEF\xBB\xBF\r\n";
    write_file("saved", saved, sizeof saved - 1);
    run_ok(TOKENIZE "-f saved > a && " TOKENIZE "'é\n\rb\xEF\xBB\xBF\n' > b && cmp a b");
    run_ok(TOKENIZE "'a\r\n' > a && " TOKENIZE "'a\n' > b && ! cmp -s a b");
    /* Some of these pairs span two reads. */
    run_ok("seq 9000 > unix && sed 's/$/\r/' unix | " TOKENIZE "> a && " TOKENIZE
           "< unix > b && cmp a b");
}

static void token_test_reports_the_cases_that_fail(void **state)
{
    (void)state;
    run_ok("printf '\\357\\273\\277" PROMPT " => %s\\r\\n\\r\\n<|endoftext|> => 0\\r\\n' > good",
           prompt_ids(","));
    run_ok("echo \"a => b => $(" TOKENIZE "'a => b' | sed 's/ /, /g')\" >> good");
    static const char *const spellings[] = { "-tt", "--token_test", "--token-test" };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_string_equal(run_ok(COMPLETE "%s good", spellings[i])->output.data,
                            "3 of 3 cases pass\n");

    const process *p = run("printf '<|endoftext|> => %%s\\n' 0 1 0,0 '' | " COMPLETE "-tt -");
    assert_one_line(p, 1, "fails 3");
    assert_string_equal(p->output.data, "line 2: wanted 1, got 0\nline 3: wanted 0,0, got 0\n"
                                        "line 4: wanted , got 0\n1 of 4 cases pass\n");
    assert_one_line(run("{ cat good; echo title; } | " COMPLETE "-tt -"), 0, "line 5 has no");
    assert_one_line(run("echo 'a => b' | " COMPLETE "-tt -"), 1, "line 1 has \"b\"");
    assert_one_line(run("echo a | " COMPLETE "-tt -"), 1, "no cases");
}

static utter_model *open_exact_model(void)
{
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.precision = UTTER_PRECISION_F32;
    utter_model *model;
    assert_ok(utter_model_open(tiny_checkpoint("neox", "parallel"), &options, &model));
    return model;
}

/* Writes the text of the 150 tokens that transformers scored. */
static void write_prose(const utter_model *model, int32_t ids[150])
{
    const reference stage = reference_stage("neox", "parallel", "ids");
    buffer text = { 0 };
    for (size_t i = 0; i < 150; i++) {
        size_t size;
        ids[i] = (int32_t)stage.values[i];
        const char *bytes = utter_token_bytes(model, ids[i], &size);
        assert_ok(buffer_append(&text, bytes, size));
    }
    write_file("prose", text.data, text.size);
    buffer_free(&text);
}

static void assert_perplexity(const process *p, const float scores[149])
{
    double mean = 0, variance = 0;
    for (int i = 0; i < 149; i++)
        mean -= scores[i] / 149.0;
    for (int i = 0; i < 149; i++)
        variance += pow(-scores[i] - mean, 2) / 148;

    json_t *m = parse_measures(p);
    assert_int_equal(number(m, "tokens"), 149);
    /* Logits are good to 1e-4, and so a perplexity is to twice that share of itself. */
    assert_true(fabs(number(m, "perplexity") / exp(mean) - 1) < 2e-4);
    assert_true(fabs(number(m, "standard_error") / (exp(mean) * sqrt(variance / 149)) - 1) < 4e-4);
    const char *printed = p->output.data + strlen("perplexity");
    assert_true(fabs(strtod(printed, NULL) / number(m, "perplexity") - 1) < 1e-4);
    assert_contains(&p->output, "149 scored");
    json_decref(m);
}

static void perplexity_scores_each_token_once(void **state)
{
    (void)state;
    utter_model *model = open_exact_model();
    int32_t ids[150];
    write_prose(model, ids);
    assert_perplexity(run_ok(PERPLEXITY "-f prose --json"),
                      reference_stage("neox", "parallel", "logprobs").values);

    static const int windows[] = { 2, 64, 149, 150 };
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        float scores[149];
        for (int first = 0; first < 149; first += windows[i] - 1)
            assert_ok(
                utter_score(model, ids + first, MIN(windows[i], 150 - first), scores + first));
        assert_perplexity(run_ok(PERPLEXITY "--context %d --json < prose", windows[i]), scores);
    }
    utter_model_close(model);
    assert_contains(&run_ok("seq 200 | " PERPLEXITY)->output, "in windows of 160\n");
    assert_contains(&run_ok(PERPLEXITY "1, --json")->errors, "\"standard_error\":null");
}

static void a_converted_model_writes_the_same_text(void **state)
{
    (void)state;
#define FROM_FILE "utter complete -m a.gguf --precision f32 --temp 0 -n 20 '" PROMPT "' "
    const process *p = run_ok("utter convert \"$PARALLEL\" --precision f32 -o a.gguf");
    assert_int_equal(p->output.size + p->errors.size, 0);
    const char *want = greedy_text("parallel", 20);
    assert_string_equal(run_ok(FROM_FILE)->output.data, want);
    assert_string_equal(run_ok(FROM_FILE "--qkv-order grouped")->output.data, want);
    assert_string_not_equal(run_ok(FROM_FILE "--qkv-order interleaved")->output.data, want);

    run_ok("utter convert a.gguf --qkv-order interleaved --precision f32 -o b.gguf");
    assert_string_not_equal(run_ok(FROM_FILE "-m b.gguf")->output.data, want);
}

static void convert_obeys_the_precision_and_parts(void **state)
{
    (void)state;
    run_ok("for p in f32 f16 q16 q8 q4; do utter convert -m \"$PARALLEL\" --precision $p -o "
           "$p.gguf || exit; done");
    run_ok("cmp f16.gguf q16.gguf");
    assert_string_equal(run_ok("ls -S f32.gguf f16.gguf q8.gguf q4.gguf")->output.data,
                        "f32.gguf\nf16.gguf\nq8.gguf\nq4.gguf\n");
    run_ok(PREPARE_ENDLESS " && utter convert \"$PARALLEL\" --part config=long.json -o a.gguf");
    assert_contains(&run_ok("utter models -m a.gguf")->output, "100000 tokens");
}

static void assert_bench_counts(const char *options, int prompt_tokens, int new_tokens)
{
    const process *p = run_ok("utter bench -m \"$PARALLEL\" --json %s", options);
    assert_contains(&p->output, "\nprompt  ");
    assert_contains(&p->output, "\ndecoding  ");
    json_t *m = parse_measures(p);
    assert_int_equal(number(m, "prompt_tokens"), prompt_tokens);
    assert_int_equal(number(m, "new_tokens"), new_tokens);
    assert_true(number(m, "prompt_tokens_per_second") > 0 &&
                number(m, "new_tokens_per_second") > 0);
    json_decref(m);
}

static void bench_times_a_prompt_and_decoding(void **state)
{
    (void)state;
    assert_bench_counts("", 120, 40);
    assert_bench_counts("a --set max_tokens=5", 1, 5);
    run_ok(PREPARE_ENDLESS);
    assert_bench_counts("--part config=long.json", 512, 128);
}

/* Zeros are refused too, but only after the size has passed. */
static void text_has_a_limit(void **state)
{
    (void)state;
    static const struct {
        const char *command;
        int limit;
    } cases[] = { { "tokenize", 100000000 }, { "bench", 100000 } };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const int limit = cases[i / 2].limit;
        assert_one_line(run("head -c %zu /dev/zero | utter %s -m \"$PARALLEL\" -f -", limit + i % 2,
                            cases[i / 2].command),
                        1, i % 2 ? "is longer than" : "a zero byte");
    }
}

int main(void)
{
    export_text_models();
    const struct CMUnitTest tests[] = {
        shell_test(tokenize_prints_the_makers_ids),
        shell_test(the_tokenizer_needs_no_weights),
        shell_test(a_file_loses_only_its_mark_and_the_cr_of_crlf),
        shell_test(token_test_reports_the_cases_that_fail),
        shell_test(perplexity_scores_each_token_once),
        shell_test(a_converted_model_writes_the_same_text),
        shell_test(convert_obeys_the_precision_and_parts),
        shell_test(text_has_a_limit),
        shell_test(bench_times_a_prompt_and_decoding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
