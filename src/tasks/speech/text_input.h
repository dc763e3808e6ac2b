/* A caller's bytes on their way to a splitter: at once if they are text, and at their end if they
 * are a document. */
#ifndef UTTER_SPEECH_TEXT_INPUT_H
#define UTTER_SPEECH_TEXT_INPUT_H

#include "family/family.h"
#include "text/script.h"

/* Starts zeroed. */
typedef struct {
    const speech_model *model; /* NULL for none in particular */
    speech_request *request;
    utter_markup markup;
    bool is_decided; /* whether text of UTTER_MARKUP_AUTO is a document */
    bool is_wide;    /* UTF-16 or UTF-32, which is held until it ends */
    bool is_held, has_begun, has_ended;
    buffer held;
    script script;
} text_input;

/* Makes request->text, which the request's owner frees before the input. */
utter_status text_input_open(text_input *in, const speech_model *model, speech_request *request,
                             const utter_speak_options *o);
void text_input_free(text_input *in);

utter_status text_input_write(text_input *in, const char *bytes, size_t size);
utter_status text_input_flush(text_input *in, bool only_if_final); /* A document stays held. */
utter_status text_input_end(text_input *in);

#endif
