/* The names of a model's own voices. */
#ifndef UTTER_FAMILY_VOICE_NAMES_H
#define UTTER_FAMILY_VOICE_NAMES_H

#include "family/family.h"

/* Finds a voice by name, or else by index. A failure lists the nearest names. */
utter_status speech_find_voice(const speech_model *m, const char *voice, int *index);

#endif
