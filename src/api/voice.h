/* What the files for cloned voices share. */
#ifndef UTTER_API_VOICE_H
#define UTTER_API_VOICE_H

#include "api/model.h"

/* Checks that it is text, and keeps it. */
utter_status voice_set_text(utter_voice *voice, const char *text);

/* Fills an empty voice from a saved one, which must be of the voice's family. */
utter_status voice_read(utter_voice *voice, const char *path);

/* Fills an empty voice with the mean latents of files, and of those in folders. */
utter_status voice_blend(utter_voice *voice, const utter_model *model, const char *const *paths);
bool is_folder(const char *path);

#endif
