/* The model families' own settings, as --set takes them. */
#ifndef UTTER_CLI_SETTINGS_H
#define UTTER_CLI_SETTINGS_H

#include "command.h"

/* True if the whole text is a number from min to max. */
bool read_number(const char *text, double min, double max, double *number);

/* Refuses a "KEY=VALUE" that no family would take, before a model is downloaded to find out. */
int settings_check(const command *c, const char *assignment);

void settings_print(const char *family);

#endif
