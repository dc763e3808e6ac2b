/* Why something failed, in the terms of OpenAI's errors. A function that takes a problem returns
 * false or NULL once it has filled it in. */
#ifndef UTTER_SERVER_PROBLEM_H
#define UTTER_SERVER_PROBLEM_H

#include <jansson.h>
#include <stdbool.h>

#include "utter.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_AT(index) __attribute__((format(printf, index, (index) + 1)))

enum {
    SWITCHING_PROTOCOLS = 101,
    OK = 200,
    NO_CONTENT = 204,
    BAD_REQUEST = 400,
    UNAUTHORIZED = 401,
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    WRONG_METHOD = 405,
    TOO_LARGE = 413,
    HEADERS_TOO_LARGE = 431,
    CLIENT_LEFT = 499, /* nginx's number; only logs and metrics see it */
    SERVER_FAULT = 500,
    UNAVAILABLE = 503,
};

typedef struct {
    unsigned status;          /* 0 while there is no problem */
    const char *param, *code; /* static, or NULL */
    char message[1024];       /* the cause and the remedy, in valid UTF-8 */
    bool is_private;          /* The message is for the log alone, since it may name paths. */
} problem;

void problem_set(problem *p, unsigned status, const char *param, const char *code,
                 const char *format, ...) PRINTF_AT(5);

/* From a call that gave this status. `param` is named only if the request is to blame. */
void problem_from_library(problem *p, utter_status status, const char *param);

/* Puts `name` in place of a path in the message, since paths are none of a client's business. */
void problem_hide_path(problem *p, const char *path, const char *name);

/* These are macros so that analysers see the result. */
#define refuse(...) (problem_set(__VA_ARGS__), false)
#define invalid(p, param, ...) refuse(p, BAD_REQUEST, param, NULL, __VA_ARGS__)
#define fault(p, ...) refuse(p, SERVER_FAULT, NULL, NULL, __VA_ARGS__)
#define no_memory(p) fault(p, "the server is out of memory; try again, or lower its limits")

static inline bool succeeds(problem *p, const char *param, utter_status status)
{
    if (status != UTTER_OK) problem_from_library(p, status, param);
    return status == UTTER_OK;
}

/* What a client is told: the message unless that is private, and the code or else the type. */
const char *problem_text(const problem *p);
const char *problem_code(const problem *p);

/* {"error": {"message", "type", "param", "code"}} */
json_t *problem_json(const problem *p);

/* Puts question marks in place of what is not UTF-8. Returns true if there was none. */
bool mend_utf8(char *text);

#endif
