/* A worker takes a vacant place in a team, and spins between that team's loops. It gives the place
 * up when the team narrows or goes quiet, and sleeps until some team has a vacancy. The caller of a
 * loop takes any task that nobody else has, so no result or progress depends on a worker. */
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/common.h"
#include "base/error.h"
#include "base/machine.h"

/* A wait pauses for some 30 us, which covers the gap between two ops. It then yields, in case
 * the awaited thread needs this core. After about a millisecond a worker sleeps. */
enum { PAUSES = 1500, YIELDS = 2000 };

/* A crowd of callers is remembered for this long, since they also have work outside the team. */
#define CROWD_SECONDS 0.05

enum { MOST_WORKERS = 4 * UTTER_MAX_THREADS };

/* One thread's place in a team. Place 0 is the caller's. */
typedef struct {
    /* The unclaimed tasks of this thread's share: first in the low half, end in the high half. */
    alignas(CACHE_LINE) _Atomic uint64_t share;
    bool has_worker, has_solo;
} place;

struct thread_team {
    alignas(CACHE_LINE) atomic_uint loop; /* counts parallel_for() calls */
    /* Read only after claiming a task, so a late worker never sees a stale function. */
    parallel_task run;
    void *context;
    int threads, cores;
    atomic_int width;
    atomic_int shares; /* the first places, among which the present loop's tasks were divided */

    alignas(CACHE_LINE) atomic_int unfinished;

    /* The pool's lock guards changes to these fields, to `width` and to the places' flags. */
    alignas(CACHE_LINE) atomic_int workers;
    unsigned quiet_loop; /* the loop after which a worker last tired of waiting */
    thread_team *next;
    pthread_cond_t changed;
    unsigned next_ticket, serving;
    int callers, solos; /* `callers` includes those who wait. */
    bool is_held;       /* by a caller with WHOLE_TEAM */
    double crowded_until;

    place places[];
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t vacancy, closed;
    thread_team *teams;
    bool closing;
    int started;
    pthread_t workers[MOST_WORKERS];
} pool = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
           .closed = PTHREAD_COND_INITIALIZER };

int team_width(const thread_team *t)
{
    return atomic_load_explicit(&t->width, memory_order_relaxed);
}

/* ---- Loops ----------------------------------------------------------------------------------- */

static void relax(int attempt)
{
    if (attempt >= PAUSES) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* A share's owner takes from the front, and other threads from the back. -1 if nothing is left. */
static int claim(place *p, bool own)
{
    uint64_t share = atomic_load_explicit(&p->share, memory_order_relaxed);
    for (;;) {
        const uint32_t first = (uint32_t)share, end = (uint32_t)(share >> 32);
        if (first == end) return -1;
        const uint64_t rest = own ? share + 1 : share - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak_explicit(&p->share, &share, rest, memory_order_acquire,
                                                  memory_order_relaxed))
            return (int)(own ? first : end - 1);
    }
}

/* A worker with no share stays out, so a short loop costs a wide team no more than a narrow one. A
 * worker stops early if the team has become too narrow for its place. */
static void run_tasks(thread_team *t, int thread)
{
    const int shares = atomic_load_explicit(&t->shares, memory_order_relaxed);
    if (thread >= shares) return;
    int finished = 0;
    for (int i = 0; i < shares; i++) {
        place *p = &t->places[(thread + i) % shares];
        for (int task; thread < team_width(t) && (task = claim(p, i == 0)) >= 0; finished++)
            t->run(t->context, task, thread);
    }
    if (finished) atomic_fetch_sub_explicit(&t->unfinished, finished, memory_order_release);
}

static void announce_loop(thread_team *t, int width)
{
    atomic_fetch_add(&t->loop, 1);
    if (atomic_load(&t->workers) >= width - 1) return;
    pthread_mutex_lock(&pool.lock);
    pthread_cond_broadcast(&pool.vacancy);
    pthread_mutex_unlock(&pool.lock);
}

void parallel_for(thread_team *t, int tasks, parallel_task run, void *context)
{
    const int width = t && t->is_held ? team_width(t) : 1;
    const int shares = MIN(tasks, width);
    if (shares <= 1) {
        for (int task = 0; task < tasks; task++)
            run(context, task, 0);
        return;
    }
    t->run = run;
    t->context = context;
    atomic_store_explicit(&t->unfinished, tasks, memory_order_relaxed);
    atomic_store_explicit(&t->shares, shares, memory_order_relaxed);
    for (int i = 0; i < shares; i++) {
        const uint64_t first = DIV_UP((uint64_t)tasks * i, shares);
        const uint64_t end = DIV_UP((uint64_t)tasks * (i + 1), shares);
        atomic_store_explicit(&t->places[i].share, end << 32 | first, memory_order_release);
    }
    announce_loop(t, width);
    run_tasks(t, 0);
    for (int attempt = 0; atomic_load_explicit(&t->unfinished, memory_order_acquire);
         attempt += attempt < PAUSES)
        relax(attempt);
}

typedef struct {
    fallible_task run;
    void *context;
    atomic_bool failed;
    first_failure failure;
} fallible_loop;

static void run_fallible(void *context, int task, int thread)
{
    fallible_loop *l = context;
    if (l->failed) return;
    const utter_status status = l->run(l->context, task, thread);
    if (status != UTTER_OK && !atomic_exchange(&l->failed, true)) keep_failure(&l->failure, status);
}

utter_status parallel_try(thread_team *t, int tasks, fallible_task run, void *context)
{
    fallible_loop l = { .run = run, .context = context };
    parallel_for(t, tasks, run_fallible, &l);
    return kept_failure(&l.failure);
}

/* ---- Workers --------------------------------------------------------------------------------- */

/* Runs a team's loops from one of its places. Called and returns with the pool's lock. */
static void serve(thread_team *t, int thread)
{
    unsigned seen = t->quiet_loop;
    t->places[thread].has_worker = true;
    atomic_fetch_add(&t->workers, 1);
    pthread_mutex_unlock(&pool.lock);

    int attempt = 0;
    while (attempt < PAUSES + YIELDS && thread < team_width(t)) {
        const unsigned loop = atomic_load_explicit(&t->loop, memory_order_acquire);
        if (loop == seen) {
            relax(attempt++);
            continue;
        }
        seen = loop;
        attempt = 0;
        run_tasks(t, thread);
    }

    pthread_mutex_lock(&pool.lock);
    if (attempt == PAUSES + YIELDS) t->quiet_loop = seen;
    t->places[thread].has_worker = false;
    if (atomic_fetch_sub(&t->workers, 1) == 1) pthread_cond_broadcast(&t->changed);
}

static bool serve_any_team(void)
{
    for (thread_team *t = pool.teams; t; t = t->next) {
        if (atomic_load(&t->loop) == t->quiet_loop) continue;
        for (int thread = 1; thread < team_width(t); thread++) {
            if (t->places[thread].has_worker) continue;
            serve(t, thread);
            return true;
        }
    }
    return false;
}

static void *work(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    while (!pool.closing)
        if (!serve_any_team()) pthread_cond_wait(&pool.vacancy, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    return unused;
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *user)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, run, user);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* Grows the pool to `count` workers, and returns 0 or an errno value. */
static int start_workers(int count)
{
    int error = 0;
    while (!error && pool.started < MIN(count, MOST_WORKERS)) {
        error = thread_start(&pool.workers[pool.started], work, NULL);
        pool.started += !error;
    }
    return error;
}

/* Called and returns with the pool's lock. */
static void stop_workers(void)
{
    pool.closing = true;
    pthread_cond_broadcast(&pool.vacancy);
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < pool.started; i++)
        pthread_join(pool.workers[i], NULL);
    pthread_mutex_lock(&pool.lock);
    pool.started = 0;
    pool.closing = false;
    pthread_cond_broadcast(&pool.closed);
}

/* ---- Dividing the cores ---------------------------------------------------------------------- */

static void set_width(thread_team *t, int width)
{
    if (width == team_width(t)) return;
    atomic_store_explicit(&t->width, width, memory_order_relaxed);
    pthread_cond_broadcast(&t->changed);
}

/* The threads that the running teams would have in all, with at most `limit` each. */
static int threads_within(int limit)
{
    int sum = 0;
    for (const thread_team *t = pool.teams; t; t = t->next)
        if (t->callers) sum += MIN(t->threads, limit);
    return sum;
}

/* Running teams get equal widths, but none more than its threads or less than 1. An idle team keeps
 * its spinning workers for its next step, as far as the running teams can spare them. */
static void divide_cores(void)
{
    int cores = 0, limit = 1, workers = 0;
    for (const thread_team *t = pool.teams; t; t = t->next) {
        if (!t->callers) continue;
        cores = MAX(cores, MAX(t->cores, t->threads));
        limit = MAX(limit, t->threads);
    }
    while (limit > 1 && threads_within(limit) > cores)
        limit--;

    int spare = MAX(0, cores - threads_within(limit));
    for (thread_team *t = pool.teams; t; t = t->next) {
        if (!t->callers) continue;
        const bool gets_extra = spare > 0 && t->threads > limit;
        spare -= gets_extra;
        set_width(t, MIN(t->threads, limit) + gets_extra);
        workers += team_width(t) - 1;
    }
    start_workers(workers); /* If that fails, the callers do more of the work themselves. */

    spare = MAX(0, MIN(spare, pool.started - workers));
    for (thread_team *t = pool.teams; t; t = t->next) {
        if (t->callers) continue;
        set_width(t, MIN(team_width(t), 1 + spare));
        spare -= team_width(t) - 1;
    }
}

/* ---- Callers --------------------------------------------------------------------------------- */

static bool is_crowded(thread_team *t)
{
    const double now = seconds_now();
    const int width = team_width(t);
    if (width > 1 && t->callers >= width) t->crowded_until = now + CROWD_SECONDS;
    return now < t->crowded_until;
}

static int add_solo(thread_team *t)
{
    int solo = 0;
    while (t->places[solo].has_solo)
        solo++;
    t->places[solo].has_solo = true;
    t->solos++;
    return solo;
}

int team_enter(thread_team *t)
{
    pthread_mutex_lock(&pool.lock);
    const unsigned ticket = t->next_ticket++;
    t->callers++;
    divide_cores();
    if (t->callers == team_width(t)) pthread_cond_broadcast(&t->changed); /* A crowd has formed. */
    bool is_solo;
    for (;; pthread_cond_wait(&t->changed, &pool.lock)) {
        is_solo = is_crowded(t);
        if (t->serving == ticket && !t->is_held && t->solos < (is_solo ? team_width(t) : 1)) break;
    }
    t->serving++;
    const int solo = is_solo ? add_solo(t) : WHOLE_TEAM;
    if (is_solo)
        pthread_cond_broadcast(&t->changed);
    else
        t->is_held = true;
    pthread_mutex_unlock(&pool.lock);
    return solo;
}

void team_leave(thread_team *t, int solo)
{
    pthread_mutex_lock(&pool.lock);
    is_crowded(t); /* The memory of a crowd counts from the end of a long step. */
    if (solo == WHOLE_TEAM) {
        t->is_held = false;
    } else {
        t->places[solo].has_solo = false;
        t->solos--;
    }
    t->callers--;
    pthread_cond_broadcast(&t->changed);
    pthread_mutex_unlock(&pool.lock);
}

/* ---- Teams ----------------------------------------------------------------------------------- */

static size_t team_bytes(int threads)
{
    return sizeof(thread_team) + threads * sizeof(place);
}

static void team_init(thread_team *t, int threads, int cores, thread_team *next)
{
    memset(t, 0, team_bytes(threads));
    t->threads = threads;
    t->cores = cores;
    t->width = 1;
    t->next = next;
    t->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

static void lock_pool(void)
{
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void)
{
    pthread_mutex_unlock(&pool.lock);
}

/* A fork has none of the workers and none of the callers. Its first caller starts new workers. */
static void reset_in_fork(void)
{
    for (thread_team *t = pool.teams; t; t = t->next)
        team_init(t, t->threads, t->cores, t->next);
    pool.vacancy = pool.closed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pool.closing = false;
    pool.started = 0;
    unlock_pool();
}

static void watch_forks(void)
{
    pthread_atfork(lock_pool, unlock_pool, reset_in_fork);
}

utter_status team_new(int threads, int cores, thread_team **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *out = NULL;
    thread_team *t = aligned_alloc(CACHE_LINE, team_bytes(threads));
    if (!t) return fail_memory();

    pthread_mutex_lock(&pool.lock);
    while (pool.closing)
        pthread_cond_wait(&pool.closed, &pool.lock);
    team_init(t, threads, cores, pool.teams);
    pool.teams = t;
    const int error = start_workers(threads - 1);
    pthread_mutex_unlock(&pool.lock);
    if (error) {
        team_free(t);
        return fail(UTTER_ENOMEM, "cannot start %d threads (%s); ask for fewer", threads,
                    strerror(error));
    }
    *out = t;
    return UTTER_OK;
}

void team_free(thread_team *t)
{
    if (!t) return;
    pthread_mutex_lock(&pool.lock);
    set_width(t, 1);
    while (atomic_load(&t->workers))
        pthread_cond_wait(&t->changed, &pool.lock);
    thread_team **link = &pool.teams;
    while (*link != t)
        link = &(*link)->next;
    *link = t->next;
    if (!pool.teams) stop_workers();
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_destroy(&t->changed);
    free(t);
}
