/* --voice, which is a name for some models and a file for those that clone. */
#ifndef UTTER_CLI_VOICE_H
#define UTTER_CLI_VOICE_H

#include "command.h"

/* Refuses --voice-text without --voice. */
int voice_check(const request *r);

/* Gives the request's options with its voice in them. The caller frees *cloned, which may be NULL.
 */
int voice_choose(const request *r, const utter_model *model, utter_speak_options *options,
                 utter_voice **cloned);

/* For a command that listens to one recording: the first checks the arguments, and the second opens
 * the recording. */
int recording_check(const request *r);
int recording_open(const request *r, const utter_model *model, utter_voice **out);

#endif
