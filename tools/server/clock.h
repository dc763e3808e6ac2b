#ifndef UTTER_SERVER_CLOCK_H
#define UTTER_SERVER_CLOCK_H

#include <time.h>

/* In seconds. Every time in the server is by this clock, which never goes back. */
static inline double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
