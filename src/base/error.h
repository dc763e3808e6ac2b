/* Failures: a status for the program, and one line for the person, kept per thread. */
#ifndef UTTER_BASE_ERROR_H
#define UTTER_BASE_ERROR_H

#include "utter.h"

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

enum { ERROR_MESSAGE_BYTES = 1024 };

/* Sets the message: the cause, then "; " and the remedy, with no capital or full stop. Control
 * characters become '?', so that quoted input stays on one line. Arguments may point into the
 * current message. */
void error_set(const char *format, ...) PRINTF_LIKE(1, 2);

/* return fail(UTTER_EINVAL, "..."). A macro, so that analysers see the status. */
#define fail(status, ...) (error_set(__VA_ARGS__), (status))

#define fail_memory() fail(UTTER_ENOMEM, "out of memory; close other programs and try again")

#define fail_null(function) fail(UTTER_EINVAL, function "() got a null pointer; see utter.h")

/* Passes a failure up. Only for functions that hold nothing to release. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const utter_status try_status = (call);                                                    \
        if (try_status != UTTER_OK) return try_status;                                             \
    } while (0)

/* The first failure of an object, so that a broken one can never look finished. Starts zeroed. */
typedef struct {
    utter_status status;
    char message[ERROR_MESSAGE_BYTES];
} first_failure;

/* Records `status` if it is the first failure, and returns it. A failure's message must just have
 * been set. */
utter_status keep_failure(first_failure *f, utter_status status);

/* The failure, with its message set again; UTTER_OK if there was none. */
utter_status kept_failure(const first_failure *f);

/* Checks a public struct of options, which carries its size so that it can grow, and copies it into
 * `ours`. The caller's struct may be NULL, or from another version of utter.h. */
utter_status options_read(void *ours, size_t our_size, const void *theirs, const char *type_name);

#endif
