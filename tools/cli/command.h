/* The commands. A function here that returns int returns the exit status, and has already said
 * what went wrong. */
#ifndef UTTER_CLI_COMMAND_H
#define UTTER_CLI_COMMAND_H

#include <stdbool.h>

#include "utter.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { DONE = 0, FAILED = 1, MISUSED = 2 };

/* Passes a failure up. Only for functions that hold nothing to release. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const int try_status = (call);                                                             \
        if (try_status != DONE) return try_status;                                                 \
    } while (0)

enum { MOST_REPEATS = 64 };

/* The values of an option that may be repeated; ends with NULL. */
typedef const char *value_list[MOST_REPEATS + 1];

typedef struct {
    bool given;
    uint64_t value;
} optional_seed;

/* The command line. */
typedef struct {
    char *const *words; /* what is not an option; ends with NULL */
    const char *model, *text_file, *output;
    value_list parts, settings;
    optional_seed seed;
    bool help, quiet, json, raw, phonemes, downloaded;
    utter_model_options model_options;
    utter_speak_options speak_options;
    utter_writer_options writer_options;
} request;

/* Groups of options. */
enum {
    TAKES_BASICS = 1, /* every command does */
    TAKES_MODEL = 2,
    TAKES_SPEECH = 4,
    TAKES_OUTPUT = 8,
    TAKES_LISTING = 16,
};

typedef struct {
    const char *name, *arguments;
    const char *summary; /* for the list of commands */
    const char *details; /* for its own --help */
    unsigned takes;
    int (*run)(const request *r);
} command;

extern const command say_command, pull_command, models_command, bench_command;

#endif
