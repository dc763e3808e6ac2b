/* Installed programs as children. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.h"

#include "base/process.h"

static const installed_program shell = { "sh", "dash", "dash" };

static process start_script(const char *script, const char *argument, process_options options)
{
    process p;
    options.arguments = (const char *[]){ "-c", script, "sh", argument, NULL };
    assert_ok(process_start(&p, &shell, &options));
    return p;
}

/* Gives the rest of the output, which lasts until the next call. */
static const char *finish(process *p, int wanted_status)
{
    static char output[256];
    size_t count;
    int status;
    assert_ok(process_read(p, output, sizeof output - 1, &count));
    output[count] = '\0';
    assert_ok(process_wait(p, &status));
    assert_int_equal(status, wanted_status);
    process_stop(p);
    return output;
}

static void missing_program_is_named_with_its_package(void **state)
{
    (void)state;
    const installed_program missing = { "utter-no-such-program", "some-deb", "some-formula" };
    assert_fails(program_require(&missing, "read", "a.pdf"), UTTER_EUNSUPPORTED,
                 "cannot read a.pdf without the program utter-no-such-program");
    process p;
    assert_fails(process_start(&p, &missing, &(process_options){ 0 }), UTTER_EUNSUPPORTED,
                 "apt install some-deb");
    process_stop(&p);
    assert_ok(program_require(&shell, "run", "a script"));
}

static void arguments_stay_text_and_the_ending_is_told(void **state)
{
    (void)state;
    const char *text = "-a 'b' $HOME;\n*";
    process p = start_script("printf %s \"$1\"; echo oh >&2; exit 3", text, (process_options){ 0 });
    assert_string_equal(finish(&p, 3), text);
    assert_string_equal(p.complaint, "oh\n");
    p = start_script("kill -9 $$", NULL, (process_options){ 0 });
    finish(&p, 128 + SIGKILL);
}

static void floods_in_all_three_streams_do_not_block(void **state)
{
    (void)state;
    enum { SIZE = 4 << 20 };
    char *sent = keep_until_exit(malloc(SIZE));
    uint64_t seed = 1;
    for (size_t i = 0; i < SIZE; i++)
        sent[i] = (char)test_random(&seed);
    process p = start_script("head -c 1000000 /dev/zero >&2; cat", NULL, (process_options){ 0 });
    buffer got = { 0 };
    size_t count;
    assert_ok(process_write(&p, sent, SIZE, &got));
    assert_ok(buffer_reserve(&got, SIZE));
    assert_ok(process_read(&p, got.data + got.size, SIZE, &count));
    assert_int_equal(got.size + count, SIZE);
    assert_memory_equal(got.data, sent, SIZE);
    finish(&p, 0);

    p = start_script("exit 1", NULL, (process_options){ 0 }); /* no SIGPIPE */
    assert_ok(process_write(&p, sent, SIZE, &got));
    finish(&p, 1);
    buffer_free(&got);
}

static void files_arrive_in_order_whatever_their_numbers(void **state)
{
    (void)state;
    const int second = open(write_text("second", "2"), O_RDONLY);
    const int first = open(write_text("first", "1"), O_RDONLY);
    process p = start_script("cat /dev/fd/3 /dev/fd/4", NULL,
                             (process_options){ .files = { first, second } });
    assert_string_equal(finish(&p, 0), "12");
    close(first);
    close(second);
}

static void silence_and_cancelling_end_the_child(void **state)
{
    (void)state;
    const atomic_bool cancel = true;
    const process_options options[] = { { .most_silent_ms = 50 }, { .cancel = &cancel } };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        process p = start_script("exec sleep 600", NULL, options[i]);
        const pid_t pid = p.pid;
        int status;
        assert_int_equal(process_wait(&p, &status), i ? UTTER_ECANCELLED : UTTER_ELIMIT);
        process_stop(&p);
        require(waitpid(pid, NULL, WNOHANG) < 0 && errno == ECHILD);
    }
}

static void host_may_ignore_its_children(void **state)
{
    (void)state;
    signal(SIGCHLD, SIG_IGN);
    process p = start_script("echo fine", NULL, (process_options){ 0 });
    assert_string_equal(finish(&p, 0), "fine\n");
    p = start_script("echo oh >&2; exit 1", NULL, (process_options){ 0 });
    finish(&p, 1);
    signal(SIGCHLD, SIG_DFL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_program_is_named_with_its_package),
        cmocka_unit_test(arguments_stay_text_and_the_ending_is_told),
        cmocka_unit_test(floods_in_all_three_streams_do_not_block),
        cmocka_unit_test(files_arrive_in_order_whatever_their_numbers),
        cmocka_unit_test(silence_and_cancelling_end_the_child),
        cmocka_unit_test(host_may_ignore_its_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
