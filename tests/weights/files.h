/* What the tests of the file formats share. */
#ifndef UTTER_TESTS_WEIGHTS_FILES_H
#define UTTER_TESTS_WEIGHTS_FILES_H

#include "support/support.h"
#include "weights/weights.h"

/* Written by tests/reference/weights_samples.py. */
#define SAMPLE(name) TESTS_DIR "/data/weights/" name

/* These fail the test where the library gives an error or NULL. */
weight_file *must_open(const char *path);
const weight *must_find(const weight_file *file, const char *name);

/* Opens and closes a file. A refusal must name the path and a remedy. */
utter_status try_open(const char *path);
utter_status try_contents(const char *path, const void *bytes, size_t size);

/* The tensor has exactly these values, whether it is read whole or by rows. */
void assert_values(const weight_file *file, const char *name, const float *want, size_t count);

/* Passes just below the limit and at it, and is refused just above. */
void check_limit(utter_status (*attempt)(int), int limit, const char *words);

#endif
