/* Files, pipes and what is neither. */
#include "base/input_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "audio/inputs.h"

static char content[200000]; /* more than a pipe holds */

static void check_content(const char *path, const char *want, size_t size)
{
    static char got[sizeof content + 1];
    input_file *file;
    assert_ok(input_file_open(path, NULL, &file));
    assert_int_equal(file->size, size);
    assert_fails(input_file_read(file, 1, got, size), UTTER_EFORMAT, "cut short");
    got[size] = 1;
    assert_ok(input_file_peek(file, 0, got, size + 1));
    assert_memory_equal(got, want, size);
    assert_int_equal(got[size], 0);
    input_file_free(file);
}

static void pipes_arrive_whole_and_leave_nothing(void **state)
{
    (void)state;
    const char *folder = fresh_folder();
    setenv("TMPDIR", folder, 1);
    check_content(fifo_of(content, sizeof content), content, sizeof content);
    assert_int_equal(count_entries(folder), 0);
}

static void check_standard_input(int fd, const char *want, size_t size)
{
    require(fd >= 0 && dup2(fd, STDIN_FILENO) == STDIN_FILENO && close(fd) == 0);
    check_content("/dev/stdin", want, size);
}

static void the_standard_input_may_be_of_any_kind(void **state)
{
    (void)state;
    for (int is_socket = 0; is_socket < 2; is_socket++) {
        int ends[2];
        require((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
        require(write(ends[1], content, 1000) == 1000 && close(ends[1]) == 0);
        check_standard_input(ends[0], content, 1000);
    }
    const char *path = scratch_path("redirected");
    write_file(path, content, sizeof content);
    for (off_t used = 0; used < 10; used += 5) {
        const int fd = open(path, O_RDONLY);
        require(lseek(fd, used, SEEK_SET) == used);
        check_standard_input(fd, content + used, sizeof content - (size_t)used);
    }
}

static void *cancel_soon(void *flag)
{
    usleep(20000);
    *(atomic_bool *)flag = true;
    return NULL;
}

static void waiting_for_a_pipe_can_be_cancelled(void **state)
{
    (void)state;
    const char *path = scratch_path("unwritten");
    atomic_bool cancel = false;
    pthread_t thread;
    input_file *file;
    require(mkfifo(path, 0600) == 0 && pthread_create(&thread, NULL, cancel_soon, &cancel) == 0);
    const utter_status status = input_file_open(path, &cancel, &file);
    pthread_join(thread, NULL);
    assert_fails(status, UTTER_ECANCELLED, "cancelled");
    assert_null(file);
}

static void a_copy_with_no_room_names_the_folder(void **state)
{
    (void)state;
    input_file *file;
    setenv("TMPDIR", scratch_path("missing"), 1);
    assert_fails(input_file_open("/dev/zero", NULL, &file), UTTER_EIO, "missing; set TMPDIR");

    struct rlimit limit;
    setenv("TMPDIR", fresh_folder(), 1);
    require(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100000, limit.rlim_max }) == 0);
    const utter_status status = input_file_open("/dev/zero", NULL, &file);
    require(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    assert_fails(status, UTTER_EIO, "free space");
}

static void what_is_no_input_is_named(void **state)
{
    (void)state;
    input_file *file;
    const char *empty = scratch_path("empty.wav");
    write_file(empty, "", 0);
    assert_fails(input_file_open(empty, NULL, &file), UTTER_EEMPTY, "empty.wav is empty");
    assert_fails(input_file_open(fifo_of("", 0), NULL, &file), UTTER_EEMPTY, "is empty");
    assert_fails(input_file_open(fresh_folder(), NULL, &file), UTTER_EFORMAT, "is a folder");
    assert_fails(input_file_open(scratch_path("音声.wav"), NULL, &file), UTTER_ENOTFOUND,
                 "音声.wav does not exist");
    assert_fails(input_file_open("", NULL, &file), UTTER_EINVAL, "name is empty");
    assert_null(file);
}

int main(void)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof content; i++)
        content[i] = (char)test_random(&seed);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pipes_arrive_whole_and_leave_nothing),
        cmocka_unit_test(the_standard_input_may_be_of_any_kind),
        cmocka_unit_test(waiting_for_a_pipe_can_be_cancelled),
        cmocka_unit_test(a_copy_with_no_room_names_the_folder),
        cmocka_unit_test(what_is_no_input_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
