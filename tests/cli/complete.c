/* utter complete, when all goes well. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/measures.h"
#include "cli/text_models.h"
#include "support/reference.h"

#define FERRY "'" PROMPT "' "
#define SAMPLED COMPLETE FERRY "-s 7 -n 40 --temp 3 --set min_tokens=40 "

static void assert_same(const char *command, const char *other)
{
    run_ok("%s > a && %s > b && test -s a && cmp a b", command, other);
}

static void greedy_text_is_the_makers(void **state)
{
    (void)state;
    static const char *const models[][2] = { { "PARALLEL", "parallel" },
                                             { "SEQUENTIAL", "sequential" },
                                             { "WIDE", "wide" } };
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        const process *p = run_ok(
            "utter complete --model \"$%s\" --precision f32 --temp 0 -n 20 " FERRY, models[i][0]);
        assert_string_equal(p->output.data, greedy_text(models[i][1], 20));
        assert_int_equal(p->errors.size, 0);
    }
}

static void the_prompt_is_the_same_from_every_source(void **state)
{
    (void)state;
    write_file("bare", PROMPT, strlen(PROMPT));
    run_ok("echo " PROMPT " > unix && printf '\\357\\273\\277" PROMPT "\\r\\n' > windows");
    static const char *const sources[] = {
        PROMPT,    "-p " FERRY, "--prompt " FERRY, "--prompt=" FERRY, "The -q ferry -- left",
        "-f bare", "-f unix",   "--file windows",  "-f - < unix",     "< windows",
    };
    const char *want = greedy_text("parallel", 20);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_string_equal(run_ok(GREEDY "-n 20 %s", sources[i])->output.data, want);

    assert_same("printf 'a\\r\\nb\\r\\n\\r\\n' | " GREEDY "-n 20", GREEDY "-n 20 -p 'a\nb\n'");
    /* Values and words are not respelled as options are. */
    assert_same("echo --top_k | " GREEDY "-n 20", GREEDY "-n 20 -p --top_k");
    assert_same("echo -tt | " GREEDY "-n 20", GREEDY "-n 20 -- -tt");
}

static void each_spelling_of_a_sampling_flag_is_its_setting(void **state)
{
    (void)state;
    static const char *const cases[][5] = {
        { "--set max_tokens=7", "-n 7", "-n7", "--n_predict 7", "--n-predict=7" },
        { "--set temperature=9", "--temp 9", "--temperature 9" },
        { "--set temperature=0", "--temp 0", "--temp -1", "--top-k 1" },
        { "--set top_k=2", "--top_k 2", "--top-k 2", "--top_k=2", "--set top_k=9 --top-k 2" },
        { "--set top_k=0", "--top_k 0", "--top_k -1" },
        { "--set top_p=0.3", "--top_p 0.3", "--top-p 0.3" },
        { "--set repetition_penalty=9", "--repeat-penalty 9", "--repeat_penalty 9",
          "--repeat-penalty 9 --repeat-last-n -1" },
        { "--set repetition_penalty=0.2 --set repeat_last_n=2",
          "--repeat-penalty 0.2 --repeat-last-n 2", "--repeat-penalty 0.2 --repeat_last_n 2" },
        { "--seed 0", "-s 0" },
    };
    run_ok(SAMPLED "> usual");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        run_ok(SAMPLED "%s > want && ! cmp -s want usual", cases[i][0]);
        for (size_t k = 1; k < COUNT_OF(cases[i]) && cases[i][k]; k++)
            run_ok(SAMPLED "%s > got && cmp got want", cases[i][k]);
    }
}

static void how_the_work_is_done_changes_no_text(void **state)
{
    (void)state;
    static const char *const options[] = {
        "-t 1",           "--threads 3",      "-b 1",
        "--batch_size 2", "--batch-size 512", "-ngl 0",
        "--gpu-layers 0", "--n-gpu-layers 0", "--n_gpu_layers=0",
        "--device cpu",   "--quiet",          "--repeat-penalty 9 --repeat-last-n 0",
    };
    run_ok(SAMPLED "> want && test -s want");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        run_ok(SAMPLED "%s > got && cmp got want", options[i]);
}

static void a_negative_seed_picks_one_that_repeats_the_run(void **state)
{
    (void)state;
    run_ok(SAMPLED "-s -1 > a && " SAMPLED "-s -1 > b && ! cmp -s a b");
    json_t *m = parse_measures(run_ok(SAMPLED "--seed -5 --json > a"));
    run_ok(SAMPLED "-s %.0f > b && cmp a b", number(m, "seed"));
    json_decref(m);
}

static void the_earliest_stop_ends_the_text(void **state)
{
    (void)state;
    char want[256];
    snprintf(want, sizeof want, "%s", greedy_text("parallel", 20));
    const size_t cut = strlen(greedy_text("parallel", 8));
    require(cut > 0 && memcmp(want, greedy_text("parallel", 8), cut) == 0);
    setenv("STOP", want + cut, 1); /* It spans twelve tokens. */
    want[cut] = '\0';

    const process *p = run_ok(GREEDY FERRY "--stop never --stop \"$STOP\" --stop absent --json");
    assert_string_equal(p->output.data, want);
    assert_contains(&p->errors, "\"turn_end\":\"stop_text\"");
}

static void a_full_context_is_reported(void **state)
{
    (void)state;
#define TO_THE_END GREEDY FERRY "-n -1 --set min_tokens=160 "
    assert_one_line(run(TO_THE_END), 0, "context of 160 tokens is full");
    json_t *m = parse_measures(run_ok(TO_THE_END "--json 2> said && tail -n 1 said >&2"));
    assert_string_equal(string(m, "turn_end"), "context_full");
    assert_int_equal(number(m, "prompt_tokens") + number(m, "new_tokens"), 160);
    json_decref(m);
}

static void json_describes_the_run(void **state)
{
    (void)state;
    json_t *m = parse_measures(run_ok("UTTER_CPU=generic " GREEDY FERRY "-n 20 -t 3 -s 9 --json"));
    assert_string_equal(string(m, "model"), getenv("PARALLEL"));
    assert_string_equal(string(m, "precision"), "f32");
    assert_string_equal(string(m, "cpu"), "generic");
    assert_string_equal(string(m, "turn_end"), "max_tokens");
    assert_int_equal(number(m, "threads"), 3);
    assert_int_equal(number(m, "seed"), 9);
    const size_t prompt_tokens = reference_stage("neox", "parallel", "prompt").count;
    assert_int_equal(number(m, "prompt_tokens"), prompt_tokens);
    assert_int_equal(number(m, "new_tokens"), 20);
    assert_true(number(m, "load_seconds") > 0 && number(m, "peak_memory_bytes") > 1e6);
    /* Times have six decimals. The first new token comes with the prompt. */
    assert_true(fabs((double)prompt_tokens / number(m, "prompt_tokens_per_second") -
                     number(m, "prompt_seconds")) < 1e-6);
    assert_true(fabs(19 / number(m, "new_tokens_per_second") - number(m, "new_seconds")) < 1e-6);
    json_decref(m);

    m = parse_measures(run_ok(GREEDY FERRY "-n 1 --json"));
    assert_true(json_is_null(json_object_get(m, "new_tokens_per_second")));
    json_decref(m);
}

static void plain_text_has_no_special_tokens(void **state)
{
    (void)state;
#define SPECIAL GREEDY "'<|endoftext|>' -n 1 --json "
    assert_contains(&run_ok(SPECIAL)->errors, "\"prompt_tokens\":1,");
    json_t *m = parse_measures(run_ok(SPECIAL "--plain"));
    assert_true(number(m, "prompt_tokens") > 1);
    json_decref(m);
}

static void a_terminal_with_no_prompt_gets_the_old_default(void **state)
{
    (void)state;
    const int terminal = open_terminal();
    run_ok(GREEDY "-n 20 < %s > a && " GREEDY "-n 20 Once upon > b && test -s a && cmp a b",
           ptsname(terminal));
    close(terminal);
}

static void count_controls(const buffer *text, int *low, int *high)
{
    const unsigned char *c = (const unsigned char *)buffer_text(text);
    for (size_t i = 0; i < text->size; i++) {
        const bool is_layout = c[i] == '\t' || c[i] == '\n' || (c[i] == '\r' && c[i + 1] == '\n');
        *low += (c[i] < 0x20 && !is_layout) || c[i] == 0x7F;
        *high += c[i] == 0xC2 && c[i + 1] < 0xA0;
    }
}

static void a_terminal_gets_no_control_characters(void **state)
{
    (void)state;
#define NOISE ENDLESS "a -n 1500 --temp 100 --top-k 0 "
    run_ok(PREPARE_ENDLESS);
    int low = 0, high = 0;
    count_controls(&run_ok(NOISE)->output, &low, &high);
    assert_true(low > 0 && high > 0);

    const int terminal = open_terminal(), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    buffer screen = { 0 };
    process *p = start(NOISE "> %s 2>&1", ptsname(terminal));
    await_screen(terminal, &screen, "\r\nutter: stopped after 1500 tokens");
    succeeded(finish(p));
    low = high = 0;
    count_controls(&screen, &low, &high);
    assert_int_equal(low + high, 0);
    close(held), close(terminal), buffer_free(&screen);
}

int main(void)
{
    export_text_models();
    const struct CMUnitTest tests[] = {
        shell_test(greedy_text_is_the_makers),
        shell_test(the_prompt_is_the_same_from_every_source),
        shell_test(each_spelling_of_a_sampling_flag_is_its_setting),
        shell_test(how_the_work_is_done_changes_no_text),
        shell_test(a_negative_seed_picks_one_that_repeats_the_run),
        shell_test(the_earliest_stop_ends_the_text),
        shell_test(a_full_context_is_reported),
        shell_test(json_describes_the_run),
        shell_test(plain_text_has_no_special_tokens),
        shell_test(a_terminal_with_no_prompt_gets_the_old_default),
        shell_test(a_terminal_gets_no_control_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
