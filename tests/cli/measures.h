/* The line that --json prints. */
#ifndef UTTER_TESTS_CLI_MEASURES_H
#define UTTER_TESTS_CLI_MEASURES_H

#include <jansson.h>

#include "cli/shell.h"

/* It must be all that is on stderr. The caller frees it with json_decref(). */
json_t *parse_measures(const process *p);

double number(const json_t *measures, const char *key);
const char *string(const json_t *measures, const char *key);

#endif
