/* Runs a VITS model as a stored reference run was made. */
#ifndef UTTER_TESTS_PIPER_RUN_H
#define UTTER_TESTS_PIPER_RUN_H

#include "support/reference.h"
#include "support/speech.h"

#include "models/piper/utterance.h"

#define ALL_F32 UTTER_PRECISION_F32

/* utter_convert() at this precision, with one replaced part or NULL. */
utter_status convert_voice(const char *from, utter_precision precision, const char *part,
                           const char *to);

vits load_vits(const char *path, utter_precision precision);
void close_vits(vits *v);

/* Takes the ids and scales from the reference, and the rest from `options`. `u` is left as the run
 * ended, for the caller to inspect and free. */
clip run_like_reference(utterance *u, const vits *v, const char *voice, const char *run,
                        utterance_options options);

/* The noise of a tiny voice's "noisy" run; `voice` is its name. */
void draw_stored(void *voice, noise_stage stage, size_t first, size_t count, float *values);

bool durations_equal(const utterance *u, const char *voice, const char *run);

#endif
