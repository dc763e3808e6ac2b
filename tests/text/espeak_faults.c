/* Whatever espeak-ng does, and whatever the host does, the two leave each other alone. Each case
 * runs in a host of its own, which must stay silent and leave no process behind. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "text/faulty.h"
#include "text/phonemes/phonemes.h"
#include "text/phonemes/punctuated.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* cmocka cannot report from a fork. */
#define check(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (dprintf(STDERR_FILENO, "line %d: %s\n", __LINE__, utter_last_error()), _exit(1)))

static pid_t start_host(void (*act)(void))
{
    const char *log = write_text("log", "");
    fflush(NULL);
    const pid_t host = fork();
    require(host >= 0);
    if (host) return host;
    const int file = open(log, O_WRONLY | O_APPEND);
    check(dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0 && setsid() > 0);
    signal(SIGSEGV, SIG_DFL);
    act();
    exit(0);
}

/* This process is the reaper of all orphans below it. */
static void expect_no_process(void)
{
    require(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static void expect_pass(void (*act)(void))
{
    int status;
    require(waitpid(start_host(act), &status, 0) > 0);
    buffer printed = read_file(scratch_path("log"));
    assert_string_equal(buffer_text(&printed), "");
    buffer_free(&printed);
    assert_int_equal(status, 0);
}

static void expect_clean_pass(void (*act)(void))
{
    expect_pass(act);
    expect_no_process();
}

static bool reads(const char *text, const char *want)
{
    buffer ipa = { 0 };
    const bool is_right =
        phonemes_from_text("en-us", text, &ipa) == UTTER_OK && strcmp(buffer_text(&ipa), want) == 0;
    buffer_free(&ipa);
    return is_right;
}

typedef struct {
    pid_t voice, program;
} processes;

/* Also checks that the reader has nothing to complain of. */
static processes report(const char *voice)
{
    buffer ipa = { 0 };
    char *rest;
    check(phonemes_from_text(voice, "report", &ipa) == UTTER_OK);
    processes p = { .voice = (pid_t)strtol(ipa.data, &rest, 10) };
    p.program = (pid_t)strtol(rest, &rest, 10);
    check(!*rest);
    buffer_free(&ipa);
    return p;
}

/* ---- What espeak-ng does --------------------------------------------------------------------- */

static void fails_on_each_fault(void)
{
    static const char *const faults[] = { "crash", "abort", "quit", "hang", "garble", "overrun" };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        buffer ipa = { 0 }, words = { 0 };
        check(phonemes_from_text("en-us", faults[i], &ipa) == UTTER_EUNSUPPORTED && !ipa.size);
        check(strstr(utter_last_error(), "crashed or hung") &&
              strstr(utter_last_error(), faults[i]));
        check(punctuated_phonemes("de", faults[i], &ipa) == UTTER_EUNSUPPORTED);
        check(buffer_append(&words, faults[i], strlen(faults[i]) + 1) == UTTER_OK);
        check(phonemes_of_each("de", &words, &ipa) == UTTER_EUNSUPPORTED);
        check(reads("well", "well"));
        buffer_free(&ipa);
        buffer_free(&words);
    }
}

static void fails_on_a_crash_at_the_start(void)
{
    setenv("CRASH_AT_START", "1", 1);
    check(phonemes_check_voice("de") == UTTER_EUNSUPPORTED &&
          strstr(utter_last_error(), "crashed"));
    unsetenv("CRASH_AT_START");
    check(reads("well", "well"));
}

TEST(a_fault_fails_only_its_own_text)
{
    expect_clean_pass(fails_on_each_fault);
    expect_clean_pass(fails_on_a_crash_at_the_start);
}

/* Root has no limit on processes, so the pipe that each fork needs is denied instead. */
static void cannot_fork(void)
{
    const processes p = report("en-us");
    struct rlimit usual;
    check(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    const struct rlimit low = { STDERR_FILENO + 2, usual.rlim_max };
    for (int is_voice = 0; is_voice < 2; is_voice++) {
        const pid_t server = is_voice ? p.voice : p.program;
        check(prlimit(server, RLIMIT_NOFILE, &low, NULL) == 0);
        buffer ipa = { 0 };
        /* One child may have been forked ahead. */
        phonemes_from_text(is_voice ? "en-us" : "de", "crash", &ipa);
        check(phonemes_from_text(is_voice ? "en-us" : "en-gb", "well", &ipa) == UTTER_ENOMEM);
        check(strstr(utter_last_error(), "limits on memory, processes"));
        buffer_free(&ipa);
        check(prlimit(server, RLIMIT_NOFILE, &usual, NULL) == 0);
        check(reads("well", "well"));
    }
}

TEST(a_failed_fork_is_not_blamed_on_the_text)
{
    expect_clean_pass(cannot_fork);
}

static void reads_after_spoiling(void)
{
    check(reads("spoil", "spoilt") && reads("well", "well"));
}

TEST(no_text_changes_the_next)
{
    expect_clean_pass(reads_after_spoiling);
}

static void changes_voices(void)
{
    for (int i = 0; i < 6; i++)
        report(i % 2 ? "de" : "en-us");
}

TEST(no_process_selects_a_voice_twice)
{
    expect_clean_pass(changes_voices);
}

static void *read_stall(void *unused)
{
    check(reads("stall", "stall"));
    return unused;
}

static pthread_t start_stall(void)
{
    pthread_t thread;
    check(pthread_create(&thread, NULL, read_stall, NULL) == 0);
    await_stall();
    return thread;
}

static void finish_stall(pthread_t thread)
{
    end_stall();
    pthread_join(thread, NULL);
}

static void reads_beside_a_stall(void)
{
    const pthread_t thread = start_stall();
    check(reads("well", "well") && !reads("crash", ""));
    finish_stall(thread);
}

TEST(no_text_waits_for_another)
{
    expect_clean_pass(reads_beside_a_stall);
}

/* ---- What the host does ---------------------------------------------------------------------- */

static void holds_descriptors_and_allows_cores(void)
{
    struct rlimit core;
    check(getrlimit(RLIMIT_CORE, &core) == 0);
    core.rlim_cur = core.rlim_max;
    check(setrlimit(RLIMIT_CORE, &core) == 0 && dup2(STDOUT_FILENO, 700) == 700);
    close(STDIN_FILENO);
    report("en-us");
    check(fcntl(STDIN_FILENO, F_GETFD) < 0);
}

TEST(nothing_of_the_host_is_inherited)
{
    expect_clean_pass(holds_descriptors_and_allows_cores);
}

static bool forbids_memory_files;

int __real_memfd_create(const char *name, unsigned flags);
int __wrap_memfd_create(const char *name, unsigned flags);
int __wrap_memfd_create(const char *name, unsigned flags)
{
    errno = EACCES;
    return forbids_memory_files ? -1 : __real_memfd_create(name, flags);
}

static void runs_from_a_file(void)
{
    const char *folder = scratch_path("temporary");
    forbids_memory_files = true;
    setenv("TMPDIR", folder, 1);
    check(phonemes_check_voice("de") == UTTER_EUNSUPPORTED && strstr(utter_last_error(), "TMPDIR"));
    check(mkdir(folder, 0700) == 0 && reads("well", "well") && rmdir(folder) == 0);
}

TEST(the_program_needs_no_file_in_memory)
{
    expect_clean_pass(runs_from_a_file);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A terminal signals the host's group, and systemd each process of a service. */
static void gets_signals(void)
{
    const processes before = report("en-us");
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        signal(numbers[i], do_nothing);
        check(kill(0, numbers[i]) == 0 && kill(before.program, numbers[i]) == 0 &&
              kill(before.voice, numbers[i]) == 0);
    }
    check(report("en-us").voice == before.voice && report("de").program == before.program);
}

TEST(signals_end_no_process)
{
    expect_clean_pass(gets_signals);
}

/* SIGPIPE has its default action here. */
static void loses_its_processes(void)
{
    check(kill(report("en-us").voice, SIGKILL) == 0);
    check(kill(report("en-us").program, SIGKILL) == 0);
    report("de");
    check(reads("well", "well"));
}

static void ignores_children(void)
{
    signal(SIGCHLD, SIG_IGN);
    signal(SIGALRM, SIG_IGN);
    fails_on_each_fault();
    loses_its_processes();
}

static int reap_orphans(void)
{
    int count = 0;
    while (wait(NULL) > 0)
        count++;
    return count;
}

TEST(a_killed_process_is_replaced)
{
    expect_pass(loses_its_processes);
    reap_orphans();
    expect_pass(ignores_children);
    reap_orphans();
}

static void forks(void)
{
    const pid_t own = report("en-us").program, copy = fork();
    if (copy == 0) {
        check(report("en-us").program != own);
        exit(0);
    }
    int status;
    check(waitpid(copy, &status, 0) == copy && status == 0 && report("en-us").program == own);
}

TEST(a_fork_of_the_host_gets_its_own)
{
    expect_clean_pass(forks);
}

static void waits_in_a_stall(void)
{
    read_stall(NULL);
}

TEST(all_end_with_the_host)
{
    const pid_t host = start_host(waits_in_a_stall);
    await_stall();
    require(kill(host, SIGKILL) == 0);
    assert_int_equal(reap_orphans(), 2); /* the host, and the program, which reaps the others */
    end_stall();
}

int main(void)
{
    require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    use_faulty_espeak();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_fails_only_its_own_text),
        cmocka_unit_test(a_failed_fork_is_not_blamed_on_the_text),
        cmocka_unit_test(no_text_changes_the_next),
        cmocka_unit_test(no_process_selects_a_voice_twice),
        cmocka_unit_test(no_text_waits_for_another),
        cmocka_unit_test(nothing_of_the_host_is_inherited),
        cmocka_unit_test(the_program_needs_no_file_in_memory),
        cmocka_unit_test(signals_end_no_process),
        cmocka_unit_test(a_killed_process_is_replaced),
        cmocka_unit_test(a_fork_of_the_host_gets_its_own),
        cmocka_unit_test(all_end_with_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
