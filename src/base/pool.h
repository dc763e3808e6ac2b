/* The process's one pool of worker threads. Each model has a team, which borrows workers while the
 * model runs. Teams that run at once divide the cores evenly. The pool starts with the first team,
 * ends with the last, and starts anew in a fork of the host. */
#ifndef UTTER_BASE_POOL_H
#define UTTER_BASE_POOL_H

#include <sys/types.h>

#include "utter.h"

typedef struct thread_team thread_team;

/* At most `threads` threads work for the team, its callers included. `cores` is what all teams
 * divide, unless a running team has more threads than that. */
utter_status team_new(int threads, int cores, thread_team **out);
void team_free(thread_team *t); /* Accepts NULL. */

/* The team's present share of the cores: from 1 to its `threads`. It may change at any time. */
int team_width(const thread_team *t);

/* Callers enter in order of arrival, and each gets the sole use of the team: WHOLE_TEAM. But while
 * there are callers enough for the team's width, each works solo beside the others, so that no
 * thread waits at the end of a loop. A solo caller gets an index of its own, below `threads`.
 * No caller waits for another team. */
enum { WHOLE_TEAM = -1 };
int team_enter(thread_team *t);
void team_leave(thread_team *t, int solo);

/* `thread` is below the team's `threads`, and no two running tasks of a loop share it. */
typedef void (*parallel_task)(void *context, int task, int thread);

/* Runs every task once, and returns when all are done. Thread i starts on the i-th share of the
 * tasks, so that it meets the same rows in loop after loop, and then helps the others. A solo
 * caller, or one with a NULL team, runs all the tasks itself. */
void parallel_for(thread_team *t, int tasks, parallel_task run, void *context);

/* parallel_for() for tasks that can fail. No task starts after a failure, and the caller gets the
 * first failure's message. */
typedef utter_status (*fallible_task)(void *context, int task, int thread);
utter_status parallel_try(thread_team *t, int tasks, fallible_task run, void *context);

/* pthread_create() for a thread with every signal blocked, since signals belong to the host
 * program's threads. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *user);

#endif
