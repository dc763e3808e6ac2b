/* The words of samples that a session has gathered. transcription.c also has the HTTP routes. */
#ifndef UTTER_SERVER_TRANSCRIPTION_H
#define UTTER_SERVER_TRANSCRIPTION_H

#include "server/exchange.h"
#include "server/fields.h"

/* Takes the fields "model", "language", "prompt" and "sample_rate", and joins the scheduler.
 * x->body has the mono samples, as int16_t. */
bool transcription_start(exchange *x, fields f);
bool transcription_produce(exchange *x); /* a producer of plain text, for streaming.h */

#endif
