/* The thread pool, and the count of cores. */
#include <dirent.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

#include "base/machine.h"
#include "base/pool.h"

enum { THREADS = 3, MOST_TASKS = 20 };

typedef struct {
    int runs[MOST_TASKS];
    atomic_int busy[THREADS], clashes;
} tally;

static void count_run(void *context, int task, int thread)
{
    tally *t = context;
    if (t->busy[thread]++) t->clashes++;
    t->runs[task]++;
    t->busy[thread]--;
}

/* Returns non-NULL if a task ran other than once, or two shared a thread number. */
static void *run_loops(void *p)
{
    uint64_t seed = 1;
    for (int loop = 0; loop < 2000; loop++) {
        tally t = { 0 };
        const int tasks = test_random_between(&seed, 0, MOST_TASKS);
        const int seat = pool_enter(p);
        pool_for(p, tasks, count_run, &t);
        pool_leave(p, seat);
        if (seat != WHOLE_POOL) return p;
        for (int i = 0; i < MOST_TASKS; i++)
            if (t.runs[i] != (i < tasks) || t.clashes) return p;
    }
    return NULL;
}

static void every_task_runs_once_with_two_callers(void **state)
{
    (void)state;
    pool *p;
    pthread_t other;
    void *other_failed;
    assert_ok(pool_new(THREADS, &p));
    require(pthread_create(&other, NULL, run_loops, p) == 0);
    const void *failed = run_loops(p);
    pthread_join(other, &other_failed);
    pool_free(p);
    require(!failed && !other_failed);
}

typedef struct {
    pool *pool;
    atomic_int users[THREADS], clashes, most_seated, seated;
} crowd;

/* Goes on until every seat has been in use at once. */
static void *jostle(void *argument)
{
    crowd *c = argument;
    for (int round = 0; round < 200 || (c->most_seated < THREADS && round < 20000); round++) {
        const int seat = pool_enter(c->pool), alone = seat != WHOLE_POOL;
        const int first = alone ? seat : 0, end = alone ? seat + 1 : THREADS;
        for (int i = first; i < end; i++)
            c->clashes += c->users[i]++;
        if (alone && ++c->seated == THREADS) c->most_seated = THREADS;
        usleep(50);
        c->seated -= alone;
        for (int i = first; i < end; i++)
            c->users[i]--;
        pool_leave(c->pool, seat);
    }
    return NULL;
}

static void a_crowd_gets_a_seat_each_until_it_leaves(void **state)
{
    (void)state;
    crowd c = { 0 };
    pthread_t callers[THREADS + 2];
    assert_ok(pool_new(THREADS, &c.pool));
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        require(pthread_create(&callers[i], NULL, jostle, &c) == 0);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        pthread_join(callers[i], NULL);
    assert_int_equal(c.clashes, 0);
    assert_int_equal(c.most_seated, THREADS);

    usleep(100000);
    require(pool_enter(c.pool) == WHOLE_POOL);
    pool_leave(c.pool, WHOLE_POOL);
    pool_free(c.pool);
}

static int running_threads(void)
{
    int running = 0;
    DIR *dir = opendir("/proc/self/task");
    require(dir);
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (entry->d_name[0] == '.') continue;
        char *path = string_printf("/proc/self/task/%s/stat", entry->d_name);
        buffer stat = read_file(path);
        running += strstr(stat.data, ") R ") != NULL;
        buffer_free(&stat);
        free(path);
    }
    closedir(dir);
    return running;
}

/* Each task waits for all the others to start, so this returns only if every worker wakes. */
static void meet(void *context, int task, int thread)
{
    (void)task, (void)thread;
    atomic_int *arrived = context;
    for (++*arrived; *arrived < THREADS;)
        sched_yield();
}

static void idle_workers_sleep_and_wake(void **state)
{
    (void)state;
    if (access("/proc/self/task", R_OK) != 0) skip_program("there is no /proc to look at");
    pool *p;
    assert_ok(pool_new(THREADS, &p));
    for (int round = 0; round < 2; round++) {
        atomic_int arrived = 0;
        pool_for(p, THREADS, meet, &arrived);
        for (int waited = 0; running_threads() > 1; waited++, usleep(10000))
            require(waited < 3000);
    }
    pool_free(p);
}

static void put(const char *root, const char *file, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, file);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    write_file(path, text, strlen(text));
}

static void quota_of_cgroup_2(void **state)
{
    (void)state;
    const char *root = scratch_path("v2");
    assert_int_equal(cores_in_quota(root), INT_MAX);
    put(root, "/proc/self/cgroup", "0::/pods/one\n");
    put(root, "/sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
    assert_int_equal(cores_in_quota(root), INT_MAX);
    put(root, "/sys/fs/cgroup/pods/one/cpu.max", "600000 100000\n");
    assert_int_equal(cores_in_quota(root), 6);
    put(root, "/sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
    assert_int_equal(cores_in_quota(root), 3);
    put(root, "/sys/fs/cgroup/cpu.max", "10000 100000\n"); /* as a container sees its own */
    assert_int_equal(cores_in_quota(root), 1);

    put(root, "/sys/fs/cgroup/pods/one/memory.max", "max\n");
    assert_int_equal(memory_in_quota(root), INT64_MAX);
    put(root, "/sys/fs/cgroup/pods/memory.max", "6000000000\n");
    assert_int_equal(memory_in_quota(root), 6000000000);
}

static void quota_of_cgroup_1(void **state)
{
    (void)state;
    const char *root = scratch_path("v1");
    put(root, "/proc/self/cgroup", "4:memory:/box\n3:cpuset:/\n2:cpu,cpuacct:/box\n");
    put(root, "/sys/fs/cgroup/cpu,cpuacct/box/cpu.cfs_period_us", "50000\n");
    put(root, "/sys/fs/cgroup/cpu,cpuacct/box/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cores_in_quota(root), INT_MAX);
    put(root, "/sys/fs/cgroup/cpu,cpuacct/box/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(cores_in_quota(root), 4);
    put(root, "/sys/fs/cgroup/memory/box/memory.limit_in_bytes", "4096\n");
    assert_int_equal(memory_in_quota(root), 4096);
}

#ifdef __linux__
static void affinity_limits_cores(void **state)
{
    (void)state;
    cpu_set_t before, one;
    require(sched_getaffinity(0, sizeof before, &before) == 0);
    assert_in_range(cores_available(), 1, CPU_COUNT(&before));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0);
    assert_int_equal(cores_available(), 1);
    require(sched_setaffinity(0, sizeof before, &before) == 0);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once_with_two_callers),
        cmocka_unit_test(a_crowd_gets_a_seat_each_until_it_leaves),
        cmocka_unit_test(quota_of_cgroup_2),
        cmocka_unit_test(quota_of_cgroup_1),
#ifdef __linux__
        cmocka_unit_test(affinity_limits_cores),
#endif
        cmocka_unit_test(idle_workers_sleep_and_wake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
