/* Checks a caller's options against a model. */
#ifndef UTTER_API_REQUEST_H
#define UTTER_API_REQUEST_H

#include "api/model.h"

utter_status request_from_options(speech_request *request, const utter_model *model,
                                  const utter_speak_options *options);

#endif
