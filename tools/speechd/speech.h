/* Speaks one message: its sound and its index marks go to the server, in the order of hearing. */
#ifndef UTTER_SPEECHD_SPEECH_H
#define UTTER_SPEECHD_SPEECH_H

#include "message.h"

typedef struct {
    const utter_model *model;
    const char *voice; /* may be NULL, as may the next two */
    const utter_lexicon *lexicon;
    const char *capital_icon; /* a sound file */
    message_source source;
    void (*answer)(void *user); /* Reads and answers one command that comes meanwhile. */
    void *user;
} speech_request;

/* Sends the message's events after its BEGIN, up to its END, STOP or PAUSE. */
void speech_send(const speech_request *request);

#endif
