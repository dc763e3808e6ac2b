/* utter complete -i, from a pipe and from a terminal. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/measures.h"
#include "cli/text_models.h"
#include "support/reference.h"

#define END_OF_INPUT "\004"

static void an_empty_line_continues_from_the_cache(void **state)
{
    (void)state;
    static const char *const commands[] = {
        "printf '" PROMPT "\\n\\n' | " GREEDY "-i",
        "printf '\\357\\273\\277\\r\\n" PROMPT "\\r\\n\\r\\n' | " GREEDY "--interactive",
        "echo | " GREEDY "-i -p '" PROMPT "'",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const process *p = run_ok("%s -n 10 --json", commands[i]);
        assert_string_equal(p->output.data, greedy_text("parallel", 20));
        json_t *m = parse_measures(p);
        assert_int_equal(number(m, "prompt_tokens"),
                         reference_stage("neox", "parallel", "prompt").count);
        json_decref(m);
    }
}

static void a_line_is_added_to_all_that_came_before(void **state)
{
    (void)state;
    run_ok("printf '" PROMPT "\\n early' | " GREEDY "-i -n 10 > both");
    run_ok(GREEDY "-n 10 " PROMPT " > first && " GREEDY "-n 10 ' early' > alone");
    run_ok("head -c $(wc -c < first) both | cmp - first && ! cmp -s both first");
    run_ok("! cat first alone | cmp -s - both");

    /* With no replies between them, the lines are one prompt. */
    assert_contains(&run_ok("printf 'a\\nb\\nc' | " GREEDY "-i -n 0 --json")->errors,
                    "\"prompt_tokens\":3,");
}

static void a_backslash_joins_lines(void **state)
{
    (void)state;
    write_file("lines", "a\\\nb\n", 5);
    run_ok(GREEDY "-i -n 20 < lines > a && " GREEDY "-n 20 'a\nb' > b && test -s a && cmp a b");
}

static void a_reply_comes_before_the_next_line(void **state)
{
    (void)state;
    process *p = start("exec " GREEDY "-i -n 10");
    type_text(p->in, PROMPT "\n");
    await_output(p, strlen(greedy_text("parallel", 10)));
    type_text(p->in, "\n");
    assert_string_equal(succeeded(finish(without_input(p)))->output.data,
                        greedy_text("parallel", 20));
}

static void piped_lines_that_cannot_be_used_are_failures(void **state)
{
    (void)state;
#define FILL GREEDY "-i -n -1 --set min_tokens=160"
    assert_one_line(run("echo a | " FILL), 0, "context of 160 tokens is full");
    const process *p = run("printf 'a\\nb\\n' | " FILL);
    assert_int_equal(p->status, 1);
    assert_contains(&p->errors, "no room for line 2");
    assert_one_line(run("{ echo a; seq -s , 200; } | " GREEDY "-i -n 1"), 1, "context of 160");
    assert_one_line(run("printf 'a\\n\\351\\n' | " GREEDY "-i -n 1"), 1,
                    "line 2 of the standard input");
    assert_one_line(run("echo | " GREEDY "-i"), 1, "empty");
}

static void a_person_may_try_again_after_too_long_a_line(void **state)
{
    (void)state;
    const int terminal = open_terminal(), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    process *p = start("exec " GREEDY "-i -n 20 < %s", ptsname(terminal));
    for (int i = 0; i < 100; i++)
        type_text(terminal, "1,");
    type_text(terminal, "\n" PROMPT "\n" END_OF_INPUT);
    assert_string_equal(succeeded(finish(p))->output.data, greedy_text("parallel", 20));
    assert_contains(&p->errors, "shorten it\n> ");
    close(held), close(terminal);
}

static void ctrl_c_stops_a_reply_and_at_the_prompt_the_program(void **state)
{
    (void)state;
    run_ok(PREPARE_ENDLESS);
    const int terminal = open_terminal(), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    buffer screen = { 0 };
    process *p = start("exec " ENDLESS "-i -p a <> %s 2>&0", ptsname(terminal));
    await_output(p, 1);
    kill(p->pid, SIGINT);
    await_screen(terminal, &screen, "\n> ");

    kill(p->pid, SIGINT);
    assert_int_equal(finish(p)->signal, SIGINT);
    close(held), close(terminal), buffer_free(&screen);
}

static void ctrl_c_ends_a_piped_run(void **state)
{
    (void)state;
    run_ok(PREPARE_ENDLESS);
    process *p = start("exec " ENDLESS "-i -p a");
    await_output(p, 1);
    kill(p->pid, SIGINT);
    assert_one_line(finish(p), -1, "stopped by SIGINT");
}

int main(void)
{
    export_text_models();
    const struct CMUnitTest tests[] = {
        shell_test(an_empty_line_continues_from_the_cache),
        shell_test(a_line_is_added_to_all_that_came_before),
        shell_test(a_backslash_joins_lines),
        shell_test(a_reply_comes_before_the_next_line),
        shell_test(piped_lines_that_cannot_be_used_are_failures),
        shell_test(a_person_may_try_again_after_too_long_a_line),
        shell_test(ctrl_c_stops_a_reply_and_at_the_prompt_the_program),
        shell_test(ctrl_c_ends_a_piped_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
