/* Times and counts, for --json and bench. */
#ifndef UTTER_CLI_MEASURES_H
#define UTTER_CLI_MEASURES_H

#include "command.h"

typedef struct {
    uint64_t seed, samples;
    double load_seconds;
    double text_given_at;                /* by now(); the next two count from it */
    double first_audio_seconds, seconds; /* to the first and to the last sample */
} measures;

/* Seconds on a clock that never steps. */
double now(void);
uint64_t peak_memory_bytes(void);

/* Opens the request's model, and times that. */
int load_model(const request *r, utter_model **model, measures *m);

/* Counts samples that have just been read. */
void count_samples(measures *m, size_t count);
double audio_seconds(const utter_model *model, const measures *m);

int print_json(const request *r, const utter_model *model, const measures *m);

#endif
