/* The server's memory, in bytes. It has no lock; the scheduler's guards it.
 *
 * Requests ask before they take their large blocks. All else, from the models to the encoders, is
 * known by how far the resident size exceeds what was asked for. */
#ifndef UTTER_SERVER_BUDGET_H
#define UTTER_SERVER_BUDGET_H

#include "server/problem.h"

enum { MEBIBYTE = 1 << 20 };

typedef struct {
    int64_t limit;   /* for the whole process */
    int64_t loaded;  /* what it took before any request */
    int64_t granted; /* to requests */
    int64_t other;   /* `loaded`, or more */
} budget;

int64_t resident_memory(void); /* 0 where the system does not tell */

/* `asked` is the user's limit, or 0. `machine` is what utter_memory_limit() gives. */
bool budget_init(budget *b, int64_t asked, int64_t loaded, int64_t machine, bool has_large_model,
                 problem *p);

/* While requests compute, what they were granted may not be resident yet. */
void budget_observe(budget *b, int64_t resident, bool is_computing);

int64_t budget_room(const budget *b); /* the most that requests can ever be granted */
int64_t budget_free(const budget *b); /* the most that they can be granted now */

#endif
