/* The names of a model's own voices. */
#ifndef UTTER_FAMILY_VOICE_NAMES_H
#define UTTER_FAMILY_VOICE_NAMES_H

#include "family/family.h"

/* Edits that turn `wanted` into some stretch of `name`, so that "bella" is near "af_bella". */
int name_distance(const char *wanted, const char *name);

/* Finds a voice by name, or else by index. A failure lists the nearest names. */
utter_status speech_find_voice(const speech_model *m, const char *voice, int *index);

#endif
