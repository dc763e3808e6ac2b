/* Decides which of a model's requests may compute.
 *
 * A job first needs a place, and waits for one in order of arrival. It then computes in turns. The
 * next turn goes to the job whose listener will run out of sound first, so a new request goes
 * before all that have sound in hand, and those use whatever time is left. */
#ifndef UTTER_SERVER_SCHEDULER_H
#define UTTER_SERVER_SCHEDULER_H

#include <pthread.h>

#include "server/problem.h"

typedef struct job job;

typedef struct {
    pthread_mutex_t lock;
    uint32_t places, queue, turns;
    job *jobs; /* in order of arrival */
} scheduler;

typedef enum { JOB_QUEUED, JOB_RESTING, JOB_WAITING, JOB_COMPUTING } job_state;
typedef enum { NOT_CANCELLED, CANCEL_CLIENT_LEFT, CANCEL_SERVER_STOPS } cancel_reason;

/* It starts as all zeros. Only job_cancel() may come from a thread other than its own. */
struct job {
    scheduler *scheduler; /* NULL unless it has joined one */
    job *next;
    pthread_cond_t wake;
    job_state state;
    cancel_reason cancelled;
    double due;   /* when its listener runs out */
    double began; /* its latest turn */
    void (*interrupt)(void *work);
    void *work;
};

/* A turn that lasts longer than this, in seconds, no longer keeps out a job that is due. The
 * library then lets both compute, a step at a time. */
#define LONG_TURN 0.15

void scheduler_init(scheduler *s, uint32_t places, uint32_t queue, uint32_t turns);

/* Call it often, to notice long turns. */
void scheduler_tick(scheduler *s, double now);

typedef struct {
    uint32_t placed, queued, waiting; /* `waiting` have a place, and want a turn. */
} scheduler_load;
scheduler_load scheduler_count(scheduler *s);

/* Does not wait. Fails with UNAVAILABLE if the queue is full. */
bool job_join(job *j, scheduler *s, problem *p);

/* Waits for a place and a turn. Fails if the job is cancelled. */
bool job_begin_turn(job *j, problem *p);

/* `seconds` is how long the turn's result will keep the listener busy. */
void job_end_turn(job *j, double seconds);

/* Says how to stop the work within a turn. NULL takes that back, before the work is freed. */
void job_set_work(job *j, void (*interrupt)(void *work), void *work);

void job_cancel(job *j, cancel_reason reason);

/* Fails, with the reason, if the job is cancelled. */
bool job_goes_on(job *j, problem *p);

void job_leave(job *j); /* Accepts a job that has not joined. */

#endif
