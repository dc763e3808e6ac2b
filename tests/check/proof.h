/* utter_checker on published weights, with the real Whisper and Piper. */
#ifndef UTTER_TESTS_CHECK_PROOF_H
#define UTTER_TESTS_CHECK_PROOF_H

#include "support/support.h"

/* Prints the findings, and counts those that failed. `options` may be NULL. Skips the test if a
 * model that the check needs cannot be downloaded. */
int failed_findings(const char *name, const utter_checker_options *options);

/* The state is the model's name. */
void the_model_passes_its_check(void **state);
#define check_test(name) cmocka_unit_test_prestate(the_model_passes_its_check, (void *)(name))

#endif
