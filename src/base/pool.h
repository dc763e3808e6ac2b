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

/* Takes and gives back the sole use of the pool. Callers are served in order of arrival. */
void pool_enter(pool *p);
void pool_leave(pool *p);

/* Runs every task once, and returns when all are done. Thread i starts on the i-th share of them,
 * so that it meets the same rows in loop after loop, and then helps the others. */
void pool_for(pool *p, int tasks, pool_task run, void *context);

#endif
