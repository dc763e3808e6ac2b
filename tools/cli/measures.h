/* Times and counts, for --json and bench. */
#ifndef UTTER_CLI_MEASURES_H
#define UTTER_CLI_MEASURES_H

#include "command.h"

typedef struct {
    uint64_t seed, samples;
    unsigned warnings, remade;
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

/* NaN if nothing was timed. */
double per_second(uint32_t count, double seconds);

/* Leaves the values sorted. */
double median(double *values, size_t count);

/* A number as JSON has it, which is null unless it is finite. */
typedef struct {
    char text[32];
} json_figure;
json_figure figure(double value);

/* Prints the line of --json: the members that every command reports, around `members`.
 * `model` is NULL if it did not load. */
int print_json(const request *r, const utter_model *model, const measures *m, const char *members,
               ...) __attribute__((format(printf, 4, 5)));
int print_speech_json(const request *r, const utter_model *model, const measures *m);
int print_completion_json(const request *r, const utter_model *model, const measures *m,
                          const utter_completion_facts *facts);

#endif
