/* Makes the calls of our own code fail, one in each attempt. The linker sends them here. */
#ifndef UTTER_TESTS_STRESS_FAULTS_H
#define UTTER_TESTS_STRESS_FAULTS_H

#include "support/support.h"

typedef struct {
    utter_status (*attempt)(const void *user);
    const void *user;
    /* UTTER_ENOMEM fails allocations, mappings and thread starts. UTTER_EIO fails opening, reading,
     * writing and naming files. */
    utter_status failure;
    bool may_cope; /* An attempt may succeed all the same. */
    /* If not 0, calls with the same callers count as one place, and one place in so many fails. A
     * network's layers would otherwise take minutes. UTTER_EVERY_FAILURE=1 fails every call. */
    int one_place_in;
    /* If not NULL, it follows each attempt, and none of its calls fails. */
    void (*check)(const void *user, utter_status status);
} fault_sweep;

/* Attempts until no call is left to fail. Each failure must be reported as one, and leave no
 * descriptor open; other leaks show under a sanitizer. Returns the number of failures. */
int sweep_faults(fault_sweep sweep);

/* The most bytes that were asked for at once, since the last call. */
size_t take_largest_request(void);

#endif
