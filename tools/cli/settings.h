/* The model families' own settings, as --set takes them. */
#ifndef UTTER_CLI_SETTINGS_H
#define UTTER_CLI_SETTINGS_H

#include "command.h"

/* True if the whole text is a number from min to max. */
bool read_number(const char *text, double min, double max, double *number);

/* The setting of the first family that has it and one of these abilities, or NULL. */
const utter_setting *settings_find(uint32_t abilities, const char *name);

/* True if the whole text is a value of the setting. */
bool setting_read(const utter_setting *s, const char *text, double *number);

/* Says what the setting takes, under the name that the user typed. */
int setting_refuse(const utter_setting *s, const char *dashes, const char *name, const char *text);

/* Refuses a "KEY=VALUE" that none of the command's families would take, before a model is
 * downloaded to find out. */
int settings_check(const command *c, const char *assignment);

void settings_print(const char *family);

/* The place of a word in "a|b|c", in any case; -1 if it is not there. */
int choice_index(const char *choices, const char *word);

#endif
