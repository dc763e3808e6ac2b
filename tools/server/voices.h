/* Voices by name: a model's own, OpenAI's, and the cloned ones of voice_folder.h. */
#ifndef UTTER_SERVER_VOICES_H
#define UTTER_SERVER_VOICES_H

#include "server/exchange.h"
#include "server/fields.h"

/* The model for a request to speak. One that names no model of ours may choose by its voice. */
served_model *voices_choose_model(const service *s, const char *model, const char *voice,
                                  problem *p);

/* Sets the fields "model" and "voice" by one name, which is a model, a voice or MODEL/VOICE. */
bool voices_set_fields(const service *s, const char *name, const fields *f);

/* A model's voices, as GET /v1/audio/voices describes them. */
json_t *voices_list(const service *s, const served_model *m);

/* Sets options->voice or options->cloned, or neither for the model's default. The name may be NULL.
 * Free *cloned once the stream is open. */
bool voices_find(const service *s, const served_model *m, const char *name,
                 utter_speak_options *options, utter_voice **cloned, problem *p);

/* Fails unless voices may be added and removed. */
bool voices_check_writable(const service *s, problem *p);

/* Fails if a cloned voice cannot have this name. */
bool voices_check_new(const service *s, const served_model *m, const char *name, bool replaces,
                      problem *p);

/* Returns the voice as GET /v1/audio/voices describes it. */
json_t *voices_save(const service *s, const served_model *m, const char *name, bool replaces,
                    const utter_voice *voice, problem *p);

#endif
