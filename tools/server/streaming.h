/* A reply that is sent while it is made. A thread of its own makes it, a little ahead of the
 * socket, so that a long step of the model holds up nothing that is ready to send. */
#ifndef UTTER_SERVER_STREAMING_H
#define UTTER_SERVER_STREAMING_H

#include "server/exchange.h"

/* Adds the next part of the reply to x->out, and sets x->is_whole with the last. */
typedef bool producer(exchange *x);

/* Sends no status until the job may start. A NULL type means server-sent events. */
bool reply_stream(exchange *x, const char *type, producer *produce);

/* For a session, which does its own sending. A byte goes to the descriptor `wake` whenever there
 * may be more to take. */
bool stream_begin(exchange *x, producer *produce, int wake);

/* Does not wait. *has_ended is set once the reply is whole and taken, or x->problem says why not.
 */
size_t stream_take(exchange *x, char *to, size_t room, bool *has_ended);

/* Stops the work if it is still going on. Accepts an exchange that has no stream. */
void exchange_end_stream(exchange *x);

#endif
