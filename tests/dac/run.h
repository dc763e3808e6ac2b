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

const char *write_text(const char *file, const char *text); /* to scratch_path(file) */

#endif
