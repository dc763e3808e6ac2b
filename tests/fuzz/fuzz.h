/* A harness gives one parser any bytes, and fails the test if the parser breaks a promise.
 * seeded.c or libfuzzer.c drives it. */
#ifndef UTTER_TESTS_FUZZ_FUZZ_H
#define UTTER_TESTS_FUZZ_FUZZ_H

#include "support/support.h"

enum { FUZZ_MOST_BYTES = 8192 }; /* of an input */

/* ---- What each harness defines --------------------------------------------------------------- */

extern const int FUZZ_ROUNDS; /* of the seeded run */

/* Called once. It gives fuzz_seed() the inputs to start from. */
void fuzz_start(void);

/* Whether the parser took the input. */
bool fuzz_try(byte_string input);

/* ---- What each driver defines ---------------------------------------------------------------- */

void fuzz_seed(byte_string input);

/* ---- For harnesses --------------------------------------------------------------------------- */

/* Each file that matches a pattern of the shell. */
void fuzz_seed_files(const char *pattern);

/* True for UTTER_OK. A refusal must name a remedy, and so small an input cannot use up memory. */
bool fuzz_verdict(utter_status status);

/* The path of a file with these bytes, until the next call. Its name ends as given. */
const char *fuzz_file(byte_string input, const char *ending);

bool fuzz_starts_with(byte_string input, const char *start);

#endif
