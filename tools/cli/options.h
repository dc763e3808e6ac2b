/* The one table of options, which feeds parsing and --help. */
#ifndef UTTER_CLI_OPTIONS_H
#define UTTER_CLI_OPTIONS_H

#include "option_values.h"

/* argv[0] is the command's name. The request points into argv and into itself. */
int options_parse(const command *c, int argc, char **argv, request *r);

/* The command's first option if `row` is NULL, or else its next; NULL past the last. */
const option_row *options_next(const command *c, const option_row *row);

#endif
