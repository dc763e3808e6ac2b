/* A command's --help, which fits a screen, and its --help-all. */
#ifndef UTTER_CLI_HELP_H
#define UTTER_CLI_HELP_H

#include "command.h"

int help_print(const command *c, const request *r);

#endif
