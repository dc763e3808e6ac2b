/* Decides which requests are let in, which may compute, and which may take memory.
 *
 * A job is *live* if it is speech that this machine makes faster than it is heard. It is let in
 * only if it can start soon without giving any listener a gap (demand.h), and its sound is held
 * back until it can go on without one. The other jobs, such as completions, have no deadlines, and
 * wait for one of a few places.
 *
 * Jobs compute in turns, which the library lets the scheduler interrupt. While the listeners have
 * time to spare, jobs that have yet to start go first, and the rest of the time is shared between
 * live jobs and the others. Once they have none, the job that will run out first goes first.
 *
 * A job that finds no room in the budget waits for others to give memory back. */
#ifndef UTTER_SERVER_SCHEDULER_H
#define UTTER_SERVER_SCHEDULER_H

#include <pthread.h>

#include "server/budget.h"
#include "server/demand.h"
#include "server/server.h"

/* What the scheduler knows of a model. */
typedef struct {
    bool is_large; /* It clones or completes. */
    bool is_on_gpu;
    double work, made; /* lately: machine seconds, and the seconds of speech that they made */
    double burst;      /* the most seconds of speech that it makes at once; 0 if it streams */
} model_profile;

typedef struct job job;

typedef struct {
    pthread_mutex_t lock;
    const server_limits *limits;
    uint32_t turns; /* at once: one for each thread */
    budget budget;
    double (*clock)(void);
    int64_t (*resident)(void);

    job *jobs;                 /* in order of arrival */
    double now;                /* as of the latest lock */
    double live_excess;        /* machine seconds that live jobs have had over the others */
    double reviewed;           /* when the next two were found */
    double start_slack, slack; /* until every job is due to have started, and at any time */
} scheduler;

typedef enum {
    JOB_QUEUED,  /* for a place */
    JOB_RESTING, /* between turns */
    JOB_WAITING, /* for a turn */
    JOB_COMPUTING,
    JOB_STARVED, /* of memory */
} job_state;

typedef enum {
    NOT_CANCELLED,
    CANCEL_CLIENT_LEFT,
    CANCEL_SERVER_STOPS,
    CANCEL_NO_MEMORY,
    CANCEL_TOO_LARGE,
    CANCEL_EVICTED, /* Its thread waits for the client, so its connection must be reset. */
} cancel_reason;

/* What a request will ask of its model. It is all zeros for one that makes no sound. */
typedef struct {
    double seconds; /* of sound, by the length of the text */
    double speed;
    bool is_one_piece;
    bool is_typical; /* What it costs tells of the model. */
} job_forecast;

/* What a turn gave, in seconds of sound. */
typedef struct {
    double made;
    bool is_pause;
    double ready, next_burst; /* as in utter_stream_facts */
    double forecast;          /* of all its sound, if more text has come; otherwise 0 */
    bool awaits_text;
} turn_result;

/* It starts as all zeros. It belongs to one thread at a time, but any may cancel it. */
struct job {
    scheduler *scheduler; /* NULL unless it has joined one */
    model_profile *profile;
    job *next;
    pthread_cond_t wake;
    job_state state;
    cancel_reason cancelled;
    void (*interrupt)(void *work);
    void *work;
    void (*start)(void *listener);
    void *listener;

    job_forecast forecast;
    bool is_live;
    bool is_in_turn;  /* It may have given way in the middle of one. */
    bool awaits_text; /* since its last turn */
    bool has_started; /* Its client has had some of the result. */
    double due;       /* when its listener runs out */
    double seen;      /* when it last changed its state */
    double made, ready, next_burst;
    double spent, turn_spent, longest_turn; /* machine seconds: in all, in this turn, in any one */
    double speech_made, speech_spent;       /* without the pauses, up to the latest turn */
    demand demand;
    int64_t held, most_held, wanted; /* bytes */
};

/* A job that computes for this many seconds without a word, as it may in a download, no longer
 * keeps others from their turns. */
#define LONG_SILENCE 0.15

/* The limits must outlive it. Its budget is for the caller to set. */
void scheduler_init(scheduler *s, const server_limits *limits, uint32_t turns);

void scheduler_tick(scheduler *s); /* Call it often. */

/* For memory that a request takes before it has a job. Fails with UNAVAILABLE, and never waits. */
bool scheduler_take_memory(scheduler *s, int64_t bytes, problem *p);
void scheduler_return_memory(scheduler *s, int64_t bytes);

typedef struct {
    uint32_t placed, queued, paused; /* `paused` have a place, and a client that is idle. */
    double speed;                    /* in times real time; 0 if it is unknown */
} model_load;
model_load scheduler_count(scheduler *s, const model_profile *profile);

/* Does not wait. Fails with UNAVAILABLE if the job can neither be let in nor queue. */
bool job_join(job *j, scheduler *s, model_profile *profile, job_forecast forecast, problem *p);

/* Waits for a place and a turn. From then until job_leave(), the library reports this thread's work
 * to the job. Fails if the job is cancelled. */
bool job_begin_turn(job *j, problem *p);
void job_end_turn(job *j, turn_result result);

/* The turn so far, which may have been a download, tells nothing of the speed. */
void job_discount_turn(job *j);

/* The job has something to send. start() is called once that may begin, now or from another thread,
 * and may not call the scheduler. */
void job_offer(job *j, bool is_forced, void (*start)(void *user), void *user);

/* Seconds of sound that the job should make before its client takes them. */
double job_reserve(const job *j);

/* Bytes that every one of the `large_streams` could take at once. */
uint64_t job_memory_share(job *j);

/* Says how to stop the work within a turn. NULL takes that back, before the work is freed. */
void job_set_work(job *j, void (*interrupt)(void *work), void *work);

void job_cancel(job *j, cancel_reason reason);

/* Fails, with the reason, if the job is cancelled. */
bool job_goes_on(job *j, problem *p);
bool job_is_evicted(job *j);

void job_leave(job *j); /* Accepts a job that has not joined. */

/* Asks for a turn or for memory, as a utter_work_fn's `bytes` do, without waiting for the answer.
 */
void job_ask(job *j, int64_t bytes);

#endif
