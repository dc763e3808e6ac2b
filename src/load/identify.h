/* Which family a model's files are of, by what they hold. */
#ifndef UTTER_LOAD_IDENTIFY_H
#define UTTER_LOAD_IDENTIFY_H

#include "family/family.h"

/* These two set *out to NULL, and succeed, if the file does not tell. */
utter_status family_of_config(const char *path, const family **out);
utter_status family_of_tensors(const char *path, const family **out);

/* `as_codec` asks for the codec inside a speech model's file, if it has one. */
utter_status family_of_gguf(const char *path, bool as_codec, const family **out);

#endif
