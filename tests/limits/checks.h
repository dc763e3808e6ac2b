/* Tries a limit from both sides. */
#ifndef UTTER_TESTS_LIMITS_CHECKS_H
#define UTTER_TESTS_LIMITS_CHECKS_H

#include <string.h>

#include "stress/speakers.h"

/* The attempt passes at the limit. Just above, it is refused with these words and a remedy. */
#define assert_limit(attempt, limit, status, words)                                                \
    (assert_ok(attempt(limit)), assert_fails(attempt((limit) + 1), status, words),                 \
     require(strstr(utter_last_error(), "; ")))

/* Lets the process take only so much more address space; 0 lifts the cap. False where there can be
 * none: a sanitizer reserves terabytes, and only Linux tells what is in use. */
bool cap_memory(int mebibytes);

/* `start`, then `unit` as often as it fits, then spaces and `end`: `size` bytes in all. It lasts
 * until the next call. */
const char *text_of_size(const char *start, const char *unit, const char *end, size_t size);

#endif
