/* Home Assistant's protocol for voice: speech, from whole or streamed text, and recognition. */
#ifndef UTTER_SERVER_WYOMING_H
#define UTTER_SERVER_WYOMING_H

#include "server/exchange.h"

/* Serves a new client on a thread of its own, which closes the socket and then takes the client
 * from s->connection_count. On failure the socket is closed at once. */
bool wyoming_add_client(service *s, int socket);

#endif
