/* What the tests of DAC and of ACE-Step share. */
#ifndef UTTER_TESTS_DAC_RUN_H
#define UTTER_TESTS_DAC_RUN_H

#include "support/codec_run.h"

#define F32_LEAST_DB 70
#define AUTO_LEAST_DB 30

/* Margins are differences of numbers near 1, which 70 dB allows to be wrong by 3e-4. */
#define TIE 1e-4

#define STEPS(from, to) ((codec_run){ .first = (from), .last = (to) })
#define ONLY(step) STEPS(step, step)

/* The stage whose name ends with the case's number. */
reference case_stage(const char *folder, const char *model, const char *stage, int number);

/* Opens and closes. */
utter_status open_status(codec_files files);

/* Opens, runs and closes. */
rows run_files(codec_files files, codec_run run, rows input);

/* What each step of the first model gives, when the second is given the same, is within so many dB.
 * Codes are equal, and with INFINITY so are all bits. Steps that the second lacks are left out, and
 * it returns the others. */
step_set assert_same_codec(codec_files want, codec_files got, double least_db);

/* With this many bytes of memory. */
utter_status open_within(codec_files files, int64_t memory);

size_t bytes_in_file(const char *path);
const char *write_text(const char *file, const char *text); /* to scratch_path(file) */

#endif
