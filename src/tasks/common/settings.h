/* Reads a caller's values for a family's settings, and checks them against its table. */
#ifndef UTTER_COMMON_SETTINGS_H
#define UTTER_COMMON_SETTINGS_H

#include "family/family.h"

/* `assignments` is NULL, or a list of "KEY=VALUE". */
utter_status settings_read(setting_values *values, const family *f, const char *const *assignments);

#endif
