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

/* A wait pauses for some 30 us, which covers the gap between two ops. It then yields, in case
 * the thread that it waits for needs this core. After about a millisecond a worker sleeps. */
enum { PAUSES = 1500, YIELDS = 2000 };

/* A crowd is remembered for this long, since its callers also have work outside the pool. */
enum { CROWD_NANOSECONDS = 50000000 };

typedef struct {
    /* The unclaimed tasks of this thread's share: first in the low half, end in the high half. */
    alignas(CACHE_LINE) _Atomic uint64_t share;
    pool *owner;
    pthread_t id;
    bool seat_is_taken;
} worker;

struct pool {
    alignas(CACHE_LINE) atomic_uint loop; /* counts pool_for() calls */
    atomic_bool closing;
    pool_task run; /* Read only after claiming a task, so a late worker never sees a stale one. */
    void *context;
    int threads, started;

    alignas(CACHE_LINE) atomic_int unfinished;

    alignas(CACHE_LINE) atomic_int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t work, turn;
    unsigned next_ticket, serving;
    int callers;     /* inside or waiting */
    int seats_taken; /* all of them, by one who has the whole pool */
    int64_t crowded_until;

    worker workers[];
};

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

/* The owner takes from the front and helpers from the back. Returns -1 if nothing is left. */
static int claim(worker *w, bool own)
{
    uint64_t share = atomic_load_explicit(&w->share, memory_order_relaxed);
    for (;;) {
        const uint32_t first = (uint32_t)share, end = (uint32_t)(share >> 32);
        if (first == end) return -1;
        const uint64_t rest = own ? share + 1 : share - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak_explicit(&w->share, &share, rest, memory_order_acquire,
                                                  memory_order_relaxed))
            return (int)(own ? first : end - 1);
    }
}

static void run_tasks(pool *p, int thread)
{
    int finished = 0;
    for (int i = 0; i < p->threads; i++) {
        worker *w = &p->workers[(thread + i) % p->threads];
        for (int task; (task = claim(w, i == 0)) >= 0; finished++)
            p->run(p->context, task, thread);
    }
    if (finished) atomic_fetch_sub_explicit(&p->unfinished, finished, memory_order_release);
}

static unsigned await_loop(pool *p, unsigned seen)
{
    for (int attempt = 0; attempt < PAUSES + YIELDS; attempt++) {
        const unsigned loop = atomic_load_explicit(&p->loop, memory_order_acquire);
        if (loop != seen) return loop;
        relax(attempt);
    }
    pthread_mutex_lock(&p->lock);
    atomic_fetch_add(&p->sleepers, 1);
    while (atomic_load(&p->loop) == seen)
        pthread_cond_wait(&p->work, &p->lock);
    atomic_fetch_sub(&p->sleepers, 1);
    pthread_mutex_unlock(&p->lock);
    return atomic_load(&p->loop);
}

static void announce_loop(pool *p)
{
    atomic_fetch_add(&p->loop, 1);
    if (atomic_load(&p->sleepers) == 0) return;
    pthread_mutex_lock(&p->lock);
    pthread_cond_broadcast(&p->work);
    pthread_mutex_unlock(&p->lock);
}

static void *work(void *argument)
{
    worker *w = argument;
    pool *p = w->owner;
    for (unsigned seen = 0;;) {
        seen = await_loop(p, seen);
        if (atomic_load(&p->closing)) return NULL;
        run_tasks(p, (int)(w - p->workers));
    }
}

void pool_for(pool *p, int tasks, pool_task run, void *context)
{
    if (tasks == 1 || !p || p->threads == 1) {
        for (int task = 0; task < tasks; task++)
            run(context, task, 0);
        return;
    }
    p->run = run;
    p->context = context;
    atomic_store_explicit(&p->unfinished, tasks, memory_order_relaxed);
    for (int i = 0; i < p->threads; i++) {
        const uint64_t first = DIV_UP((uint64_t)tasks * i, p->threads);
        const uint64_t end = DIV_UP((uint64_t)tasks * (i + 1), p->threads);
        atomic_store_explicit(&p->workers[i].share, end << 32 | first, memory_order_release);
    }
    announce_loop(p);
    run_tasks(p, 0);
    for (int attempt = 0; atomic_load_explicit(&p->unfinished, memory_order_acquire);
         attempt += attempt < PAUSES)
        relax(attempt);
}

static bool is_crowded(pool *p)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    const int64_t now = time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
    if (p->threads > 1 && p->callers >= p->threads) p->crowded_until = now + CROWD_NANOSECONDS;
    return now < p->crowded_until;
}

static int take_seat(pool *p)
{
    int seat = 0;
    while (p->workers[seat].seat_is_taken)
        seat++;
    p->workers[seat].seat_is_taken = true;
    return seat;
}

int pool_enter(pool *p)
{
    pthread_mutex_lock(&p->lock);
    const unsigned ticket = p->next_ticket++;
    if (++p->callers == p->threads) pthread_cond_broadcast(&p->turn); /* One seat will do now. */
    bool alone;
    for (;; pthread_cond_wait(&p->turn, &p->lock)) {
        alone = is_crowded(p);
        if (p->serving == ticket && p->seats_taken <= (alone ? p->threads - 1 : 0)) break;
    }
    const int seat = alone ? take_seat(p) : WHOLE_POOL;
    p->seats_taken += alone ? 1 : p->threads;
    p->serving++;
    if (alone) pthread_cond_broadcast(&p->turn);
    pthread_mutex_unlock(&p->lock);
    return seat;
}

void pool_leave(pool *p, int seat)
{
    pthread_mutex_lock(&p->lock);
    is_crowded(p); /* It counts from the end of a long step. */
    if (seat != WHOLE_POOL) p->workers[seat].seat_is_taken = false;
    p->seats_taken -= seat == WHOLE_POOL ? p->threads : 1;
    p->callers--;
    pthread_cond_broadcast(&p->turn);
    pthread_mutex_unlock(&p->lock);
}

/* Workers inherit a full signal mask: signals belong to the host program's threads. */
static int start_workers(pool *p)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = 0;
    while (!error && p->started < p->threads) {
        worker *w = &p->workers[p->started];
        w->owner = p;
        error = pthread_create(&w->id, NULL, work, w);
        p->started += !error;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

utter_status pool_new(int threads, pool **out)
{
    *out = NULL;
    const size_t size = sizeof(pool) + threads * sizeof(worker);
    pool *p = aligned_alloc(CACHE_LINE, size);
    if (!p) return fail_memory();
    memset(p, 0, size);
    p->threads = threads;
    p->started = 1;
    p->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    p->work = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    p->turn = (pthread_cond_t)PTHREAD_COND_INITIALIZER;

    const int error = start_workers(p);
    if (error) {
        pool_free(p);
        return fail(UTTER_ENOMEM, "cannot start %d threads (%s); ask for fewer", threads,
                    strerror(error));
    }
    *out = p;
    return UTTER_OK;
}

void pool_free(pool *p)
{
    if (!p) return;
    atomic_store(&p->closing, true);
    announce_loop(p);
    for (int i = 1; i < p->started; i++)
        pthread_join(p->workers[i].id, NULL);
    pthread_cond_destroy(&p->turn);
    pthread_cond_destroy(&p->work);
    pthread_mutex_destroy(&p->lock);
    free(p);
}

typedef struct {
    pool_attempt run;
    void *context;
    atomic_bool failed;
    first_failure failure;
} attempts;

static void run_attempt(void *context, int task, int thread)
{
    attempts *a = context;
    if (a->failed) return;
    const utter_status status = a->run(a->context, task, thread);
    if (status != UTTER_OK && !atomic_exchange(&a->failed, true)) keep_failure(&a->failure, status);
}

utter_status pool_try(pool *p, int tasks, pool_attempt run, void *context)
{
    attempts a = { .run = run, .context = context };
    pool_for(p, tasks, run_attempt, &a);
    return kept_failure(&a.failure);
}
