/* The one table of options, which feeds parsing and --help. */
#ifndef UTTER_CLI_OPTIONS_H
#define UTTER_CLI_OPTIONS_H

#include "command.h"

/* argv[0] is the command's name. The request points into argv and into itself. */
int options_parse(const command *c, int argc, char **argv, request *r);
int options_print_help(const command *c);

#endif
