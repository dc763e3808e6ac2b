/* A file appears whole or not at all. Every test runs with and without unnamed files. */
#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audio/decoded.h"

static bool allow_unnamed;

/* Replaces the C library's, to act as a file system without O_TMPFILE. */
int open(const char *file, int oflag, ...)
{
    if (allow_unnamed || !(oflag & O_DIRECTORY)) return openat(AT_FDCWD, file, oflag, 0666);
    errno = EOPNOTSUPP;
    return -1;
}

static output_file *start(const char *path, const char *text)
{
    output_file *file;
    assert_ok(output_file_open(path, &file));
    assert_ok(output_file_append(file, text, strlen(text)));
    return file;
}

static void commit(output_file *file)
{
    assert_ok(output_file_commit(file));
    output_file_free(file);
}

static void assert_holds(const char *path, const char *text)
{
    buffer contents = read_file(path);
    assert_string_equal(contents.data, text);
    buffer_free(&contents);
}

static mode_t mode_of(const char *path)
{
    struct stat info;
    require(lstat(path, &info) == 0);
    return info.st_mode;
}

static void the_name_appears_at_commit(void **state)
{
    (void)state;
    const char *folder = fresh_folder(), *path = path_in(folder, "voix été 音声");
    umask(027);
    output_file *file = start(path, "---- and tail");
    assert_ok(output_file_rewrite(file, 0, "head", 4));
    assert_ok(output_file_append(file, ".", 1));
    assert_int_equal(access(path, F_OK), -1);
    if (!allow_unnamed) assert_int_equal(count_entries(folder), 1);
    commit(file);
    assert_holds(path, "head and tail.");
    assert_int_equal(mode_of(path) & 0777, 0640);
    assert_int_equal(count_entries(folder), 1);
}

static void an_old_file_lasts_until_it_is_replaced(void **state)
{
    (void)state;
    const char *folder = fresh_folder(), *path = path_in(folder, "a");
    write_file(path, "old", 3);
    require(chmod(path, 0600) == 0);
    output_file_free(start(path, "abandoned"));
    assert_holds(path, "old");
    assert_int_equal(count_entries(folder), 1);

    output_file *first = start(path, "first"), *second = start(path, "second");
    commit(second);
    commit(first);
    assert_holds(path, "first");
    assert_int_equal(mode_of(path) & 0777, 0600);
}

static void links_are_written_through(void **state)
{
    (void)state;
    const char *here = fresh_folder(), *there = fresh_folder(), *link = path_in(here, "link");
    require(symlink(path_in(there, "next"), link) == 0);
    require(symlink("target", path_in(there, "next")) == 0);
    commit(start(link, "new"));
    assert_holds(path_in(there, "target"), "new");
    commit(start(link, "newer"));
    assert_holds(path_in(there, "target"), "newer");
    assert_true(S_ISLNK(mode_of(link)) && S_ISLNK(mode_of(path_in(there, "next"))));
}

static void the_working_folder_may_change(void **state)
{
    (void)state;
    const char *folder = fresh_folder();
    require(chdir(folder) == 0);
    output_file *file = start("relative", "text");
    require(chdir(fresh_folder()) == 0);
    commit(file);
    assert_holds(path_in(folder, "relative"), "text");
}

static void a_descriptor_is_a_stream_even_if_it_is_a_file(void **state)
{
    (void)state;
    const char *path = path_in(fresh_folder(), "log");
    const int fd = open(path, O_WRONLY | O_CREAT, 0666);
    require(write(fd, "before, ", 8) == 8);
    char name[32];
    snprintf(name, sizeof name, "/dev/fd/%d", fd);
    output_file *file = start(name, "during, ");
    assert_true(output_file_is_stream(file));
    commit(file);
    require(write(fd, "after", 5) == 5);
    close(fd);
    assert_holds(path, "before, during, after");
}

static void a_closed_fifo_raises_no_signal(void **state)
{
    (void)state;
    const char *path = path_in(fresh_folder(), "fifo");
    require(mkfifo(path, 0666) == 0);
    const int reader = open(path, O_RDONLY | O_NONBLOCK);
    commit(start(path, "a"));
    assert_true(S_ISFIFO(mode_of(path)));

    output_file *file = start(path, "b");
    char got[4] = "";
    assert_int_equal(read(reader, got, 3), 2);
    assert_string_equal(got, "ab");
    close(reader);
    signal(SIGPIPE, SIG_DFL);
    assert_fails(output_file_append(file, "c", 1), UTTER_EIO, "the pipe was closed");
    output_file_free(file);
}

static void a_size_limit_raises_no_signal(void **state)
{
    (void)state;
    const char *folder = fresh_folder();
    output_file *file = start(path_in(folder, "a"), "fits");
    struct rlimit before;
    require(getrlimit(RLIMIT_FSIZE, &before) == 0);
    signal(SIGXFSZ, SIG_DFL);
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 6, before.rlim_max }) == 0);
    const utter_status status = output_file_append(file, "does not", 8);
    require(setrlimit(RLIMIT_FSIZE, &before) == 0);
    assert_fails(status, UTTER_EIO, "larger than the system allows");
    output_file_free(file);
    assert_int_equal(count_entries(folder), 0);
}

static void a_full_disk_is_named(void **state)
{
    (void)state;
    if (access("/dev/full", W_OK) != 0) skip(); /* macOS has none. */
    output_file *file = start("/dev/full", "");
    assert_fails(output_file_append(file, "a", 1), UTTER_EIO, "/dev/full: the disk is full");
    output_file_free(file);
}

static void bad_paths_are_named(void **state)
{
    (void)state;
    const char *folder = fresh_folder(), *loop = path_in(folder, "loop");
    require(symlink("loop", loop) == 0);
    static char too_long[5000];
    memset(too_long, 'a', sizeof too_long - 1);

    output_file *file;
    assert_fails(output_file_open(path_in(folder, "no/a"), &file), UTTER_EIO, "folder does not");
    assert_fails(output_file_open(path_in(folder, "no/"), &file), UTTER_EIO, "folder does not");
    assert_fails(output_file_open(folder, &file), UTTER_EIO, "it is a folder");
    assert_fails(output_file_open(loop, &file), UTTER_EIO, strerror(ELOOP));
    assert_fails(output_file_open(too_long, &file), UTTER_EIO, "cannot write");
    assert_fails(output_file_open("", &file), UTTER_EINVAL, "empty");
    assert_null(file);
}

static void sigkill_leaves_nothing_under_the_name(void **state)
{
    (void)state;
    const char *folder = fresh_folder(), *path = path_in(folder, "a");
    const pid_t child = fork();
    if (child == 0) {
        start(path, "half");
        raise(SIGKILL);
    }
    int status;
    require(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    assert_int_equal(access(path, F_OK), -1);
#ifdef O_TMPFILE
    const int unnamed = open(folder, O_WRONLY | O_TMPFILE, 0666);
    assert_int_equal(count_entries(folder), unnamed < 0);
    if (unnamed >= 0) close(unnamed);
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_name_appears_at_commit),
        cmocka_unit_test(an_old_file_lasts_until_it_is_replaced),
        cmocka_unit_test(links_are_written_through),
        cmocka_unit_test(the_working_folder_may_change),
        cmocka_unit_test(a_descriptor_is_a_stream_even_if_it_is_a_file),
        cmocka_unit_test(a_closed_fifo_raises_no_signal),
        cmocka_unit_test(a_size_limit_raises_no_signal),
        cmocka_unit_test(a_full_disk_is_named),
        cmocka_unit_test(bad_paths_are_named),
        cmocka_unit_test(sigkill_leaves_nothing_under_the_name),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    allow_unnamed = true;
    return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
