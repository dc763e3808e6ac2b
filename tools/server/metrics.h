/* What the server counts, and GET /metrics in Prometheus's text format. */
#ifndef UTTER_SERVER_METRICS_H
#define UTTER_SERVER_METRICS_H

#include <pthread.h>
#include <stdatomic.h>

#include "server/bytes.h"

enum { WAIT_BUCKETS = 11, MOST_OUTCOMES = 256 };

/* Of one model. */
typedef struct {
    _Atomic uint64_t samples, prompt_tokens, new_tokens, warnings;
    _Atomic uint64_t waits[WAIT_BUCKETS], waited_microseconds; /* for the first sound or token */
} model_metrics;

void metrics_count_wait(model_metrics *m, double seconds);

/* Requests that have ended, by route and status. */
typedef struct {
    pthread_mutex_t lock;
    struct outcome {
        const char *route;
        unsigned status;
        uint64_t count;
    } rows[MOST_OUTCOMES];
} request_metrics;

/* `route` is static. */
void metrics_count_request(request_metrics *m, const char *route, unsigned status);

#endif
