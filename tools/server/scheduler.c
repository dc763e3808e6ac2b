#include "server/scheduler.h"

#include <math.h>

#include "server/clock.h"

void scheduler_init(scheduler *s, uint32_t places, uint32_t queue, uint32_t turns)
{
    *s = (scheduler){ PTHREAD_MUTEX_INITIALIZER, places, queue, turns, NULL };
}

static scheduler_load count(const scheduler *s)
{
    scheduler_load load = { 0 };
    for (const job *j = s->jobs; j; j = j->next) {
        load.placed += j->state != JOB_QUEUED;
        load.queued += j->state == JOB_QUEUED;
        load.waiting += j->state == JOB_WAITING;
    }
    return load;
}

static void give_places(scheduler *s, double now)
{
    uint32_t index = 0;
    for (job *j = s->jobs; j && index < s->places; j = j->next, index++)
        if (j->state == JOB_QUEUED) {
            j->state = JOB_RESTING;
            j->due = now;
            pthread_cond_signal(&j->wake);
        }
}

/* The job that should start a turn now, if any. */
static job *next_turn(const scheduler *s, double now)
{
    job *first = NULL;
    uint32_t turns = 0, long_turns = 0;
    for (job *j = s->jobs; j; j = j->next) {
        turns += j->state == JOB_COMPUTING;
        long_turns += j->state == JOB_COMPUTING && now - j->began > LONG_TURN;
        if (j->state == JOB_WAITING && (!first || j->due < first->due)) first = j;
    }
    if (first && first->due <= now + LONG_TURN) turns -= long_turns;
    return turns < s->turns ? first : NULL;
}

static void give_turns(scheduler *s, double now)
{
    for (job *j; (j = next_turn(s, now));) {
        j->state = JOB_COMPUTING;
        j->began = now;
        pthread_cond_signal(&j->wake);
    }
}

void scheduler_tick(scheduler *s, double now)
{
    pthread_mutex_lock(&s->lock);
    give_turns(s, now);
    pthread_mutex_unlock(&s->lock);
}

scheduler_load scheduler_count(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    const scheduler_load load = count(s);
    pthread_mutex_unlock(&s->lock);
    return load;
}

/* ---- Jobs ------------------------------------------------------------------------------------ */

bool job_join(job *j, scheduler *s, problem *p)
{
    pthread_mutex_lock(&s->lock);
    const scheduler_load load = count(s);
    const bool fits = load.placed < s->places || load.queued < s->queue;
    if (fits) {
        *j = (job){ .scheduler = s, .wake = PTHREAD_COND_INITIALIZER, .state = JOB_QUEUED };
        job **end = &s->jobs;
        while (*end)
            end = &(*end)->next;
        *end = j;
        give_places(s, clock_now());
    }
    pthread_mutex_unlock(&s->lock);
    return fits || refuse(p, UNAVAILABLE, NULL, "server_busy",
                          "this model has %u requests under way and %u waiting; try again shortly",
                          load.placed, load.queued);
}

bool job_goes_on(job *j, problem *p)
{
    pthread_mutex_lock(&j->scheduler->lock);
    const cancel_reason reason = j->cancelled;
    pthread_mutex_unlock(&j->scheduler->lock);
    if (reason == CANCEL_CLIENT_LEFT)
        return refuse(p, CLIENT_LEFT, NULL, NULL, "the client closed the connection");
    return reason == NOT_CANCELLED ||
           refuse(p, UNAVAILABLE, NULL, "server_stopping", "the server is stopping; try again");
}

bool job_begin_turn(job *j, problem *p)
{
    scheduler *s = j->scheduler;
    pthread_mutex_lock(&s->lock);
    while (j->state != JOB_COMPUTING && !j->cancelled) {
        if (j->state == JOB_RESTING) {
            j->state = JOB_WAITING;
            give_turns(s, clock_now());
        } else {
            pthread_cond_wait(&j->wake, &s->lock);
        }
    }
    pthread_mutex_unlock(&s->lock);
    return job_goes_on(j, p);
}

/* A listener who has run out starts again from now. So a model that is slower than real time
 * builds up no debt that would go before new requests. */
void job_end_turn(job *j, double seconds)
{
    scheduler *s = j->scheduler;
    pthread_mutex_lock(&s->lock);
    const double now = clock_now();
    j->state = JOB_RESTING;
    j->due = fmax(j->due, now) + seconds;
    give_turns(s, now);
    pthread_mutex_unlock(&s->lock);
}

void job_set_work(job *j, void (*interrupt)(void *work), void *work)
{
    pthread_mutex_lock(&j->scheduler->lock);
    j->interrupt = interrupt;
    j->work = work;
    if (j->cancelled && interrupt) interrupt(work);
    pthread_mutex_unlock(&j->scheduler->lock);
}

void job_cancel(job *j, cancel_reason reason)
{
    pthread_mutex_lock(&j->scheduler->lock);
    if (!j->cancelled) j->cancelled = reason;
    if (j->interrupt) j->interrupt(j->work);
    pthread_cond_signal(&j->wake);
    pthread_mutex_unlock(&j->scheduler->lock);
}

void job_leave(job *j)
{
    scheduler *s = j->scheduler;
    if (!s) return;
    pthread_mutex_lock(&s->lock);
    job **link = &s->jobs;
    while (*link != j)
        link = &(*link)->next;
    *link = j->next;
    const double now = clock_now();
    give_places(s, now);
    give_turns(s, now);
    pthread_mutex_unlock(&s->lock);
    pthread_cond_destroy(&j->wake);
    j->scheduler = NULL;
}
