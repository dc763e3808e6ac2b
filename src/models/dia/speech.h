/* Dia's side of a speech_family, once the model is open. */
#ifndef UTTER_DIA_SPEECH_H
#define UTTER_DIA_SPEECH_H

#include "family/family.h"

utter_status dia_clone(const speech_model *model, const float *samples, size_t count,
                       utter_voice *voice);

utter_status dia_begin(const speech_model *model, const speech_request *request,
                       speech_state **out);
utter_status dia_say(speech_state *s, text_piece *piece);
utter_status dia_read(speech_state *s, float *samples, size_t wanted, size_t *count);
void dia_end(speech_state *s);

#endif
