/* Tortoise's part of a request, as speech_family describes it. */
#ifndef UTTER_TORTOISE_SPEECH_H
#define UTTER_TORTOISE_SPEECH_H

#include "models/tortoise/model.h"

utter_status tortoise_begin(const speech_model *model, const speech_request *request,
                            speech_state **out);
utter_status tortoise_say(speech_state *s, text_piece *piece);
utter_status tortoise_read(speech_state *s, float *samples, size_t wanted, size_t *count);
void tortoise_end(speech_state *s);

#endif
