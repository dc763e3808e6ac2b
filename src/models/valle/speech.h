/* VALL-E's speech_family. */
#ifndef UTTER_VALLE_SPEECH_H
#define UTTER_VALLE_SPEECH_H

#include "models/valle/model.h"

utter_status valle_begin(const speech_model *model, const speech_request *request,
                         speech_state **out);
utter_status valle_say(speech_state *s, text_piece *piece);
utter_status valle_read(speech_state *s, float *samples, size_t wanted, size_t *count);
void valle_end(speech_state *s);

utter_status valle_clone(const speech_model *model, const float *samples, size_t count,
                         utter_voice *voice);
utter_status valle_transcribe(const speech_model *model, const speech_request *request,
                              buffer *phonemes);

#endif
