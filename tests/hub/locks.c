/* Several threads and processes that want one file. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

enum { PROCESSES = 2, THREADS = 2 };

static int hold_lock(void)
{
    plant(lock_path(), "", 0);
    const int fd = open(lock_path(), O_RDWR);
    require(fd >= 0 && flock(fd, LOCK_EX) == 0);
    return fd;
}

typedef struct {
    int arrivals; /* a pipe that gets a byte once this one waits for the lock */
    bool arrived, finished;
} racer;

static int announce(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)file;
    racer *r = user;
    if (total == 0) return 0;
    if (!r->arrived) r->arrived = write(r->arrivals, "", 1) == 1;
    r->finished = done == total;
    return 0;
}

static void *race(void *user)
{
    racer *r = user;
    char *path;
    if (hub_fetch(REPO, MODEL, &(hub_options){ .progress = announce, .user = r }, &path) !=
        UTTER_OK)
        r->finished = false;
    free(path);
    if (!r->arrived) r->arrived = write(r->arrivals, "", 1) == 1;
    return NULL;
}

/* It waits for a byte on `start`, so that every fork happens while the mock is idle. */
static pid_t fork_racer(int start, int arrivals)
{
    const pid_t child = fork();
    require(child >= 0);
    if (child > 0) return child;
    racer r = { .arrivals = arrivals };
    if (read(start, &(char){ 0 }, 1) == 1) race(&r);
    _exit(!r.finished);
}

static void test_racers_download_once(void **state)
{
    (void)state;
    assert_fails(fetch("missing", NULL), UTTER_ENOTFOUND, "404"); /* The mock's thread is up. */
    behave(0);
    const int lock = hold_lock();
    int start[2], arrivals[2];
    require(pipe(start) == 0 && pipe(arrivals) == 0);
    pid_t children[PROCESSES];
    pthread_t threads[THREADS];
    racer racers[THREADS];
    for (int i = 0; i < PROCESSES; i++)
        children[i] = fork_racer(start[0], arrivals[1]);
    require(write(start[1], (char[PROCESSES]){ 0 }, PROCESSES) == PROCESSES);
    for (int i = 0; i < THREADS; i++) {
        racers[i] = (racer){ .arrivals = arrivals[1] };
        require(pthread_create(&threads[i], NULL, race, &racers[i]) == 0);
    }
    for (int i = 0; i < PROCESSES + THREADS; i++)
        require(read(arrivals[0], &(char){ 0 }, 1) == 1);
    const int early_bodies = mock_hub_count(hub).bodies;
    require(flock(lock, LOCK_UN) == 0);

    for (int i = 0, status; i < PROCESSES; i++)
        require(waitpid(children[i], &status, 0) == children[i] && status == 0);
    for (int i = 0; i < THREADS; i++)
        require(pthread_join(threads[i], NULL) == 0 && racers[i].finished);
    assert_int_equal(early_bodies, 0);
    assert_int_equal(mock_hub_count(hub).bodies, 1);
    assert_fetches_model(NULL);
    close(lock), close(start[0]), close(start[1]), close(arrivals[0]), close(arrivals[1]);
}

static int stop_and_note(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)file;
    *(uint64_t *)user = done;
    return total > 0;
}

static void test_waiter_sees_progress_and_can_stop(void **state)
{
    (void)state;
    const int lock = hold_lock();
    plant(partial_path(), model, 1234);
    uint64_t done = 0;
    assert_fails(fetch(MODEL, &(hub_options){ .progress = stop_and_note, .user = &done }),
                 UTTER_ECANCELLED, "stopped");
    assert_int_equal(done, 1234);
    assert_holds(partial_path(), model, 1234);

    close(lock); /* as when its holder is killed */
    assert_fetches_model(NULL);
    assert_int_equal(mock_hub_count(hub).bytes, MODEL_BYTES - 1234);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        mock_test(test_racers_download_once),
        mock_test(test_waiter_sees_progress_and_can_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
