/* The model families' own settings, as --set takes them. */
#ifndef UTTER_CLI_SETTINGS_H
#define UTTER_CLI_SETTINGS_H

#include "command.h"

/* True if the whole text is a number from min to max. */
bool read_number(const char *text, double min, double max, double *number);

/* The place of a word in "a|b|c", in any case; -1 if it is not there. */
int choice_index(const char *choices, const char *word);

/* The setting of this name in the first family with one of these abilities, or NULL. */
const utter_setting *settings_find(uint32_t abilities, const char *name);

/* Reads a value of the setting, or says what the setting takes. */
int setting_read(const utter_setting *s, const char *text, double *value);

/* Refuses a "KEY=VALUE" that none of the command's families would take, before a model is
 * downloaded to find out. */
int settings_check(const command *c, const char *assignment);

/* With the defaults of `model`, or the family's if that is NULL. */
void settings_print(const char *family, const utter_model *model);

/* Whether the command takes a family's settings. A music model's are not for its codec. */
bool settings_apply(const command *c, const char *family);

#endif
