/* The thread pool. Workers spin briefly between loops, and then sleep. */
#ifndef UTTER_BASE_POOL_H
#define UTTER_BASE_POOL_H

#include "utter.h"

typedef struct pool pool;

/* `thread` runs from 0 to the thread count less one, and no two running tasks share it. */
typedef void (*pool_task)(void *context, int task, int thread);

/* The caller of pool_for() counts as one of the threads. */
utter_status pool_new(int threads, pool **out);
void pool_free(pool *p); /* Accepts NULL. */

/* Callers enter in order of arrival, and each gets the sole use of the pool: WHOLE_POOL. But while
 * there are callers enough for all its threads, each gets a seat instead, from 0 to the thread
 * count less one, and works alone beside the others. Then no thread waits at the end of a loop. */
enum { WHOLE_POOL = -1 };
int pool_enter(pool *p);
void pool_leave(pool *p, int seat);

/* Runs every task once, and returns when all are done. Thread i starts on the i-th share of them,
 * so that it meets the same rows in loop after loop, and then helps the others. With no pool,
 * the caller runs them all. */
void pool_for(pool *p, int tasks, pool_task run, void *context);

/* The same for tasks that can fail. None starts after a failure, and the caller gets the message of
 * the first. */
typedef utter_status (*pool_attempt)(void *context, int task, int thread);
utter_status pool_try(pool *p, int tasks, pool_attempt run, void *context);

#endif
