/* The steps of family/listening.h. */
#ifndef UTTER_WHISPER_TRANSCRIPTION_H
#define UTTER_WHISPER_TRANSCRIPTION_H

#include "family/listening.h"

utter_status whisper_begin(const listening_model *model, const listening_request *request,
                           listening_state **out);
utter_status whisper_hear(listening_state *state, flow *sound, transcript *out);
void whisper_end(listening_state *state);

#endif
