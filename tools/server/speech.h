/* A request for speech, by the fields of POST /v1/audio/speech. Other protocols translate theirs
 * into these. */
#ifndef UTTER_SERVER_SPEECH_H
#define UTTER_SERVER_SPEECH_H

#include "server/exchange.h"
#include "server/fields.h"

/* Takes the fields, and joins the scheduler. With x->text, that is spoken in place of "input". */
bool speech_start(exchange *x, fields f);
bool speech_produce(exchange *x); /* a producer, for streaming.h */

/* Takes the fields, and begins an HTTP reply. */
bool speech_reply(exchange *x, fields f);

/* Finds any mistake in fields that have no "input" yet, and gives the model that they choose. */
const served_model *speech_check(const service *v, const fields *f);

#endif
