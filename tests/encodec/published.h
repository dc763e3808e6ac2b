/* What the tests with the published weights of EnCodec and Vocos share. */
#ifndef UTTER_TESTS_PUBLISHED_H
#define UTTER_TESTS_PUBLISHED_H

#include "support/codec_run.h"

/* The path of a file of the hub. If it cannot be had, the program is skipped with the reason. */
const char *fetch_or_skip(const char *repo, const char *file);

/* A second of a vowel-like sound with a rising pitch, at 24 kHz. */
rows voiced_sound(void);

/* Skips the current test unless tests/reference/encodec_real.py has stored its results. */
void need_stored_results(const char *folder);

#endif
