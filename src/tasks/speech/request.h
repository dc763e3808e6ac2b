/* Checks a caller's options against a model. */
#ifndef UTTER_SPEECH_REQUEST_H
#define UTTER_SPEECH_REQUEST_H

#include "load/model.h"
#include "tasks/common/languages.h"

utter_status request_from_options(speech_request *request, const utter_model *model,
                                  const utter_speak_options *o);

/* Fails, and names a fitting voice, if a document's tag such as "fr-CA" shows a language that is
 * not the request's. Callers make that a warning. */
utter_status request_check_language(const speech_request *request, const speech_model *m,
                                    const char *tag);

/* For the tasks that listen. */
utter_status request_require_recording(const speech_request *request);

/* In seconds. The default follows the speed, and a given value does not. */
float request_sentence_silence(const speech_request *request);

#endif
