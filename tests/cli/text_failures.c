/* Each failure of a command for text models gives one clear line and the right status. */

#include "audio/decoded.h"
#include "cli/shell.h"
#include "cli/text_models.h"
#include "cli/voices.h"

static const char *const readers[] = { "complete", "tokenize", "perplexity", "bench" };

static void assert_no_result(const process *p, int status, const char *words)
{
    assert_one_line(p, status, words);
    assert_int_equal(p->output.size, 0);
}

/* The model is not in the cache, so these also show that usage is checked first. */
static void wrong_usage_is_found_before_the_model_is_needed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "complete -p a b", "quotes" },
        { "complete -p a -f b", "both" },
        { "complete -p ''", "--prompt is empty" },
        { "complete -i -f -", "stdin" },
        { "complete a -n", "--n-predict needs a value" },
        { "complete a -n 1.5", "--n-predict must be a whole number" },
        { "complete a -n many", "\"many\"" },
        { "complete a -s x", "--seed" },
        { "complete a -b 0", "--batch-size must be a whole number from 1" },
        { "complete a --temp nan", "--temp" },
        { "complete a --temp 0,8", "--temp" },
        { "complete a --top_p 1.1", "from 0 to 1" },
        { "complete a --top-p -1", "from 0 to 1" },
        { "complete a --repeat-penalty 0", "--repeat-penalty" },
        { "complete a -ngl", "--gpu-layers needs a value" },
        { "complete a -ngl all", "--gpu-layers takes a whole number" },
        { "complete -ip 8080", "utter serve" },
        { "complete --interactive-port 8080", "utter serve" },
        { "complete --interactive_port 8080", "utter serve" },
        { "complete a --stop ''", "--stop is empty" },
        { "complete a $(seq -f --stop=%g 65)", "at most 64" },
        { "complete a $(seq -f -n%g 65)", "at most 64" },
        { "complete a --qkv-order mixed", "interleaved|grouped" },
        { "complete a --set noise_w=1", "no setting \"noise_w\"" },
        { "complete a --set top_k=1.5", "whole number" },
        { "complete a --voice 1", "no option --voice" },
        { "say a --set min_tokens=1", "no setting \"min_tokens\"" },
        { "tokenize a --temp 1", "no option --temp" },
        { "perplexity a --context 1", "--context" },
        { "convert", "-o FILE.gguf" },
        { "convert -o a.bin", "end it with .gguf" },
        { "convert other -o a.gguf", "one model" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_no_result(
            run("utter() { c=$1; shift; command utter $c -m pythia-70m \"$@\"; }; utter %s",
                cases[i][0]),
            2, cases[i][1]);
    assert_no_result(run("utter complete a"), 2, "no model");
    assert_no_result(run("utter tokenize a"), 2, "no model");
    assert_no_result(run("utter perplexity a"), 2, "no model");
    assert_no_result(run("utter convert -o a.gguf"), 2, "one model");
    assert_int_equal(count_entries("."), 0);
}

static void a_wrong_encoding_is_found_before_the_model_is_needed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "\\377\\376a\\000b", "line 1 of text is not valid UTF-16" },
        { "\\376\\377\\330\\000\\000a", "line 1 of text is not valid UTF-16" },
        { "a\\000b\\000", "as UTF-16 does" },
        { "a\\r\\ncaf\\351\\r\\n", "line 2 of text is not valid UTF-8" },
        { "a\\342\\202", "not valid UTF-8" },
        { "\\355\\240\\200", "not valid UTF-8" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t k = 0; k < COUNT_OF(readers); k++)
            assert_no_result(
                run("printf '%s' > text; utter %s -m pythia-70m -f text", cases[i][0], readers[k]),
                1, cases[i][1]);
    assert_no_result(run("utter complete -m pythia-70m -p 'caf\xE9'"), 1, "not valid UTF-8");
    assert_no_result(run("utter complete -m pythia-70m -f none"), 1, "cannot read none");
    assert_no_result(run("echo | utter complete -m pythia-70m"), 1, "empty");
}

static void a_text_of_the_wrong_length(void **state)
{
    (void)state;
    assert_no_result(run("seq 200 | " COMPLETE), 1, "context of 160");
    assert_no_result(run("utter perplexity -m \"$WIDE\" a"), 1, "one token");
    assert_no_result(run("utter perplexity -m \"$WIDE\""), 1, "empty");
    assert_no_result(run("utter perplexity -m \"$WIDE\" a b --context 161"), 2, "160");
}

static void a_model_of_the_other_kind(void **state)
{
    (void)state;
    assert_no_result(run("utter say -m \"$WIDE\" Hello. -o a.wav"), 1, "do not speak");
    assert_no_result(run("utter complete -m \"$MEDIUM\" a --temp 0"), 1, "do not work on text");
    assert_no_result(run("utter tokenize -m \"$MEDIUM\" a"), 1, "do not work on text");
    assert_no_result(run("utter perplexity -m \"$MEDIUM\" a b"), 1, "do not work on text");
    assert_no_result(run("utter bench -m \"$WIDE\" --speed 2"), 2, "for speech");
    assert_int_equal(count_entries("."), 0);
}

static void layers_on_a_gpu(void **state)
{
    (void)state;
    static const char *const options[] = { "-ngl 1", "-ngl -1", "--gpu-layers 99",
                                           "--n-gpu-layers 99", "--device gpu" };
    if (utter_gpu_at(0)) skip(); /* tests/ggml/devices.c covers a machine with one. */
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_no_result(run(COMPLETE "a %s", options[i]), 1, "no device \"gpu\"");
}

static void an_unknown_architecture(void **state)
{
    (void)state;
    run_ok(
        "cp -R \"$WIDE\" other && sed s/gpt_neox/mamba/ \"$WIDE/config.json\" > other/config.json");
    assert_no_result(run("utter complete -m ./other a"), 1, "mamba");
    run_ok("utter convert \"$WIDE\" -o - | LC_ALL=C sed s/gptneox/granite/g > other.gguf");
    assert_no_result(run("utter complete -m other.gguf a"), 1, "granite");
}

static void a_cut_file(void **state)
{
    (void)state;
    static const int sizes[] = { 0, 6, 500, 100000 };
    run_ok("utter convert \"$WIDE\" -o whole.gguf && cp -R \"$WIDE\" cut");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        run_ok("head -c %d whole.gguf > cut.gguf", sizes[i]);
        run_ok("head -c %d \"$WIDE/model.safetensors\" > cut/model.safetensors", sizes[i]);
        assert_no_result(run("utter complete -m cut.gguf a"), 1, "cut.gguf");
        assert_no_result(run("utter convert ./cut -o a.gguf"), 1, "model.safetensors");
    }
    assert_int_equal(count_entries("."), 3);
}

static void output_that_cannot_be_written(void **state)
{
    (void)state;
    assert_no_result(run("utter convert pythia-70m -o no/a.gguf"), 1, "folder does not exist");
    assert_no_result(run("ulimit -f 1; utter convert \"$WIDE\" -o a.gguf"), 1, "larger than");
    assert_int_equal(count_entries("."), 0);
    assert_no_result(run(GREEDY "a >&-"), 1, "the standard output");
    assert_no_result(run("utter tokenize -m \"$WIDE\" a >&-"), 1, "the standard output");

    run_ok(PREPARE_ENDLESS);
    process *p = start("exec " ENDLESS "a");
    await_output(p, 1);
    close_pipe(&p->out);
    require(finish(p)->status == 1 && p->errors.size == 0);
}

int main(void)
{
    export_voices();
    export_text_models();
    const struct CMUnitTest tests[] = {
        shell_test(wrong_usage_is_found_before_the_model_is_needed),
        shell_test(a_wrong_encoding_is_found_before_the_model_is_needed),
        shell_test(a_text_of_the_wrong_length),
        shell_test(a_model_of_the_other_kind),
        shell_test(layers_on_a_gpu),
        shell_test(an_unknown_architecture),
        shell_test(a_cut_file),
        shell_test(output_that_cannot_be_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
