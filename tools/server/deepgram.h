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

/* A pronunciation, \{"word": "Zoë", "pronounce": "zˈoʊi"\}, may be cut between messages. */
typedef struct {
    bool
        takes_links; /* The library will follow [Zoë](/zˈoʊi/); otherwise it gets the word alone. */
    bytes held;      /* text that may be the start of a pronunciation */
} deepgram_reader;

/* Frees the JSON. Adds the words that the message completes to `text`, with their pronunciations as
 * the library takes them. */
bool deepgram_parse(deepgram_reader *r, bytes *json, deepgram_message *type, bytes *text,
                    problem *p);

#endif
