/* What a client says in Deepgram's protocol for speech. deepgram.c has the routes. */
#ifndef UTTER_SERVER_DEEPGRAM_H
#define UTTER_SERVER_DEEPGRAM_H

#include "server/bytes.h"

typedef enum {
    DEEPGRAM_SPEAK,
    DEEPGRAM_FLUSH,
    DEEPGRAM_CLEAR,
    DEEPGRAM_CLOSE,
    DEEPGRAM_KEEP_ALIVE,
    DEEPGRAM_UNKNOWN,
} deepgram_message;

/* Frees the JSON. Adds the words of a Speak to `text`, with their pronunciations as the library
 * takes them. */
bool deepgram_parse(bytes *json, deepgram_message *type, bytes *text, problem *p);

#endif
