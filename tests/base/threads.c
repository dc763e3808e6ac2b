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
#include <sys/wait.h>
#include <unistd.h>

#include "support/speech.h"
#include "support/tiny_voice.h"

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

/* False if a task ran other than once, or two shared a thread number. */
static bool loops_run_each_task_once(thread_team *team, int loops)
{
    uint64_t seed = 1;
    for (int loop = 0; loop < loops; loop++) {
        tally t = { 0 };
        const int tasks = test_random_between(&seed, 0, MOST_TASKS);
        const int solo = team_enter(team);
        parallel_for(team, tasks, count_run, &t);
        team_leave(team, solo);
        if (solo != WHOLE_TEAM) return false;
        for (int i = 0; i < MOST_TASKS; i++)
            if (t.runs[i] != (i < tasks) || t.clashes) return false;
    }
    return true;
}

static void *run_loops(void *team)
{
    return loops_run_each_task_once(team, 2000) ? NULL : team;
}

static void every_task_runs_once_with_two_callers(void **state)
{
    (void)state;
    thread_team *team;
    pthread_t other;
    void *other_failed;
    assert_ok(team_new(THREADS, 1, &team));
    require(pthread_create(&other, NULL, run_loops, team) == 0);
    const void *failed = run_loops(team);
    pthread_join(other, &other_failed);
    team_free(team);
    require(!failed && !other_failed);
}

typedef struct {
    thread_team *team;
    atomic_int users[THREADS], clashes, most_solos, solos;
} crowd;

/* Goes on until as many callers as threads have worked solo at once. */
static void *jostle(void *argument)
{
    crowd *c = argument;
    for (int round = 0; round < 200 || (c->most_solos < THREADS && round < 20000); round++) {
        const int solo = team_enter(c->team), alone = solo != WHOLE_TEAM;
        const int first = alone ? solo : 0, end = alone ? solo + 1 : THREADS;
        for (int i = first; i < end; i++)
            c->clashes += c->users[i]++;
        if (alone && ++c->solos == THREADS) c->most_solos = THREADS;
        usleep(50);
        c->solos -= alone;
        for (int i = first; i < end; i++)
            c->users[i]--;
        team_leave(c->team, solo);
    }
    return NULL;
}

static void a_crowd_works_solo_until_it_leaves(void **state)
{
    (void)state;
    crowd c = { 0 };
    pthread_t callers[THREADS + 2];
    assert_ok(team_new(THREADS, 1, &c.team));
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        require(pthread_create(&callers[i], NULL, jostle, &c) == 0);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        pthread_join(callers[i], NULL);
    assert_int_equal(c.clashes, 0);
    assert_int_equal(c.most_solos, THREADS);

    usleep(100000);
    require(team_enter(c.team) == WHOLE_TEAM);
    team_leave(c.team, WHOLE_TEAM);
    team_free(c.team);
}

/* The threads of this process: all of them, or only those that are not asleep. */
static int count_threads(bool only_running)
{
    int count = 0;
    DIR *dir = opendir("/proc/self/task");
    require(dir);
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (entry->d_name[0] == '.') continue;
        char *path = string_printf("/proc/self/task/%s/stat", entry->d_name), line[256] = "";
        FILE *file = fopen(path, "re"); /* NULL if the thread has just ended */
        if (file && fgets(line, sizeof line, file)) count += !only_running || strstr(line, ") R ");
        if (file) fclose(file);
        free(path);
    }
    closedir(dir);
    return count;
}

/* The system lists a thread for a moment after it is joined. */
static void expect_threads(int count, bool only_running)
{
    for (int waited = 0; count_threads(only_running) != count; waited++, usleep(10000))
        if (waited == 3000) fail_test("%d threads, not %d", count_threads(only_running), count);
}

static int host_threads; /* main's, and a sanitizer's own; 0 if they cannot be counted */

static void expect_workers(int count)
{
    if (host_threads) expect_threads(host_threads + count, false);
}

static void *count_host_threads(void *unused)
{
    if (access("/proc/self/task", R_OK) == 0) host_threads = count_threads(false) - 1;
    return unused;
}

typedef struct {
    int width;
    atomic_int arrived, strays;
} meeting;

static void meet(void *context, int task, int thread)
{
    (void)task;
    meeting *m = context;
    m->strays += thread >= m->width;
    for (++m->arrived; m->arrived < m->width;)
        sched_yield();
}

/* Whether exactly `width` threads run a loop of an entered team. Each task waits until that many
 * have started, so the loop ends only if every worker comes. */
static bool has_width(thread_team *team, int width)
{
    meeting m = { .width = width };
    if (team_width(team) != width) return false;
    parallel_for(team, 4 * width, meet, &m);
    return m.strays == 0;
}

static bool runs_at_width(thread_team *team, int width)
{
    const int solo = team_enter(team);
    const bool has = has_width(team, width);
    team_leave(team, solo);
    return has;
}

static void idle_workers_sleep_and_wake(void **state)
{
    (void)state;
    if (!host_threads) skip_program("there is no /proc to look at");
    thread_team *team;
    assert_ok(team_new(THREADS, 1, &team));
    for (int round = 0; round < 2; round++) {
        require(runs_at_width(team, THREADS));
        expect_threads(1, true);
    }
    team_free(team);
}

static void teams_that_run_at_once_divide_the_cores(void **state)
{
    (void)state;
    static const struct {
        int cores, threads[3], widths[3], workers;
    } CASES[] = {
        { 4, { 4, 4 }, { 2, 2 }, 3 },       { 4, { 4, 1 }, { 3, 1 }, 3 },
        { 5, { 4, 4 }, { 2, 3 }, 3 },       { 8, { 3, 3 }, { 3, 3 }, 4 },
        { 7, { 6, 2, 6 }, { 2, 2, 3 }, 5 }, { 2, { 2, 2, 2 }, { 1, 1, 1 }, 1 },
        { 2, { 6, 2 }, { 4, 2 }, 5 },
    };
    for (size_t c = 0; c < COUNT_OF(CASES); c++) {
        const int count = CASES[c].threads[2] ? 3 : 2;
        thread_team *teams[3];
        for (int i = 0; i < count; i++)
            assert_ok(team_new(CASES[c].threads[i], CASES[c].cores, &teams[i]));
        for (int i = 0; i < count; i++)
            require(runs_at_width(teams[i], CASES[c].threads[i]));
        expect_workers(CASES[c].threads[0] - 1);

        for (int i = 0; i < count; i++)
            require(team_enter(teams[i]) == WHOLE_TEAM);
        for (int i = 0; i < count; i++)
            require(has_width(teams[i], CASES[c].widths[i]));
        expect_workers(CASES[c].workers);
        for (int i = 0; i < count; i++)
            team_leave(teams[i], WHOLE_TEAM);

        for (int i = 0; i < count; i++) {
            require(runs_at_width(teams[i], CASES[c].threads[i]));
            team_free(teams[i]);
        }
        expect_workers(0);
    }
}

static void *open_run_and_close(void *failed)
{
    for (int round = 0; round < 100; round++) {
        thread_team *team;
        if (team_new(THREADS, 2 + round % 4, &team) != UTTER_OK) return failed;
        const bool ran = loops_run_each_task_once(team, round % 10 * 4);
        team_free(team);
        if (!ran) return failed;
    }
    return NULL;
}

static void teams_come_and_go_while_others_run(void **state)
{
    pthread_t hosts[3];
    void *failed[COUNT_OF(hosts)];
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        require(pthread_create(&hosts[i], NULL, open_run_and_close, state) == 0);
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        pthread_join(hosts[i], &failed[i]);
    require(!failed[0] && !failed[1] && !failed[2]);
    expect_workers(0);
}

static void *hold_team(void *team)
{
    team_enter(team);
    return NULL;
}

/* At the fork, a thread that the child lacks is inside the team, and the workers are waiting. */
static void a_fork_uses_and_frees_old_and_new_teams(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    print_message("ThreadSanitizer allows no new thread in a fork\n");
    skip();
#endif
    thread_team *old, *new;
    pthread_t holder;
    assert_ok(team_new(THREADS, 1, &old));
    require(runs_at_width(old, THREADS));
    require(pthread_create(&holder, NULL, hold_team, old) == 0);
    pthread_join(holder, NULL);
    if (host_threads) expect_threads(1, true);

    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        if (!runs_at_width(old, THREADS) || team_new(THREADS + 1, 1, &new) != UTTER_OK) _exit(1);
        if (!runs_at_width(new, THREADS + 1)) _exit(2);
        team_free(old);
        team_free(new);
        _exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    require(has_width(old, THREADS));
    team_leave(old, WHOLE_TEAM);
    team_free(old);
    assert_int_equal(status, 0);
}

typedef struct {
    utter_model *model;
    clip speech;
} request;

static void *speak_request(void *argument)
{
    request *r = argument;
    const utter_speak_options options = { sizeof options, .seed = 7 };
    r->speech = speak(r->model, "The kettle is on. Is it? Yes, for tea.", &options);
    return NULL;
}

static void models_share_the_workers_and_keep_their_bits(void **state)
{
    (void)state;
    enum { MODELS = 3, MOST_THREADS = 4 };
    request alone[MODELS], together[2 * MODELS];
    pthread_t hosts[COUNT_OF(together)];
    for (int i = 0; i < MODELS; i++) {
        alone[i].model = open_model(tiny_voice("medium"), MOST_THREADS - i, UTTER_PRECISION_AUTO);
        speak_request(&alone[i]);
    }
    expect_workers(MOST_THREADS - 1);

    for (size_t i = 0; i < COUNT_OF(together); i++) {
        together[i].model = alone[i % MODELS].model;
        require(pthread_create(&hosts[i], NULL, speak_request, &together[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(together); i++) {
        pthread_join(hosts[i], NULL);
        require(clips_equal(together[i].speech, alone[0].speech));
        free(together[i].speech.samples);
    }
    for (int i = 0; i < MODELS; i++) {
        free(alone[i].speech.samples);
        utter_model_close(alone[i].model);
    }
    expect_workers(0);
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

/* A run of like cores, in the order of Linux's numbers. A capacity of 0 is not reported. */
typedef struct {
    int cores, threads_each, capacity;
    bool has_l3;
} cluster;

static void put_cpu(const char *root, int cpu, const char *name, int value)
{
    char file[96], text[32];
    snprintf(file, sizeof file, "/sys/devices/system/cpu/cpu%d/%s", cpu, name);
    snprintf(text, sizeof text, "%d\n", value);
    put(root, file, text);
}

/* Returns the number of CPUs. */
static int put_clusters(const char *root, const cluster *c)
{
    int cpu = 0;
    for (; c->cores; c++) {
        for (int i = 0; i < c->cores * c->threads_each; i++, cpu++) {
            put_cpu(root, cpu, "topology/thread_siblings_list", cpu - i % c->threads_each);
            if (c->capacity) put_cpu(root, cpu, "cpu_capacity", c->capacity);
            if (c->has_l3) put_cpu(root, cpu, "cache/index3/level", 3);
        }
    }
    return cpu;
}

static void slow_cores_and_second_threads_are_not_counted(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        cluster clusters[4];
        int all, last_four; /* the count for all the CPUs, and for a mask of the last four */
    } machines[] = {
        { "four alike", { { 4, 1, 1024, true } }, 4, 4 },
        { "server", { { 64, 2, 0, true } }, 64, 2 },
        { "P and E", { { 6, 2, 0, true }, { 8, 1, 0, true } }, 14, 4 },
        { "P, E and low-power",
          { { 6, 2, 0, true }, { 8, 1, 0, true }, { 2, 1, 0, false } },
          14,
          2 },
        { "little and big", { { 4, 1, 414, true }, { 4, 1, 1024, true } }, 4, 4 },
        { "big and little", { { 2, 1, 1024, false }, { 4, 1, 381, false } }, 2, 4 },
        { "three kinds", { { 3, 1, 280, true }, { 4, 1, 811, true }, { 1, 1, 1024, true } }, 5, 4 },
    };
    int cpus[128];
    for (int i = 0; i < 128; i++)
        cpus[i] = i;
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const char *root = scratch_path("%s", machines[i].name);
        const int count = put_clusters(root, machines[i].clusters);
        assert_int_equal(fast_cores_among(root, cpus, count), machines[i].all);
        assert_int_equal(fast_cores_among(root, cpus + count - 4, 4), machines[i].last_four);
    }
    assert_int_equal(fast_cores_among(scratch_path("no sysfs"), cpus, 6), 6);

    const char *sandbox = scratch_path("no lists of siblings");
    for (int cpu = 0; cpu < 6; cpu++)
        put_cpu(sandbox, cpu, "topology/core_id", cpu);
    assert_int_equal(fast_cores_among(sandbox, cpus, 6), 6);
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
    pthread_t counter; /* ThreadSanitizer starts a thread of its own with the first of ours. */
    if (pthread_create(&counter, NULL, count_host_threads, NULL) == 0) pthread_join(counter, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once_with_two_callers),
        cmocka_unit_test(a_crowd_works_solo_until_it_leaves),
        cmocka_unit_test(teams_that_run_at_once_divide_the_cores),
        cmocka_unit_test(teams_come_and_go_while_others_run),
        cmocka_unit_test(a_fork_uses_and_frees_old_and_new_teams),
        cmocka_unit_test(models_share_the_workers_and_keep_their_bits),
        cmocka_unit_test(quota_of_cgroup_2),
        cmocka_unit_test(quota_of_cgroup_1),
        cmocka_unit_test(slow_cores_and_second_threads_are_not_counted),
#ifdef __linux__
        cmocka_unit_test(affinity_limits_cores),
#endif
        cmocka_unit_test(idle_workers_sleep_and_wake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
