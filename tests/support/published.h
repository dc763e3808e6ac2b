/* What the tests with published weights share. They compare with tests/data/FOLDER/real.stages,
 * which a script in tests/reference makes on a machine that can download the weights. */
#ifndef UTTER_TESTS_PUBLISHED_H
#define UTTER_TESTS_PUBLISHED_H

#include "support/codec_run.h"

/* If the file cannot be had, skips the program, saying what it `would` do. The path lasts. */
const char *fetch_or_skip(const char *repo, const char *file, const char *would);

/* Skips the program if the reference has not been made. */
void require_reference(const char *folder, const char *script);

/* These two are as in tests/reference/snake_weights.py. */
rows glide(const codec *model);
rows thinned(rows all);

/* A second of a vowel-like sound with a rising pitch, at 24 kHz. */
rows voiced_sound(void);

#endif
