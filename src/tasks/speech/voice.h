/* What the files for cloned voices share. */
#ifndef UTTER_SPEECH_VOICE_H
#define UTTER_SPEECH_VOICE_H

#include "load/model.h"

/* Checks that it is text, and keeps it. */
utter_status voice_set_text(utter_voice *voice, const char *text);

/* Fills an empty voice from a saved one, which must be of the voice's family. */
utter_status voice_read(utter_voice *voice, const char *path);

/* Finds what utter_voice_open() would refuse, as far as that needs no model. It reads no pipe. */
utter_status voice_check_files(const family *f, const char *const *paths, const utter_plan *plan,
                               double most_seconds);

/* Finds what utter_voice_save() would refuse, and leaves no file. */
utter_status voice_try_output(const char *path);

/* Appends the path, or those of a folder's voices, to a list of names. */
utter_status voice_list_files(const char *path, buffer *names);

#endif
