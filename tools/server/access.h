/* Who may ask: the Host and Origin headers, and the API key. */
#ifndef UTTER_SERVER_ACCESS_H
#define UTTER_SERVER_ACCESS_H

#include "server/exchange.h"

/* Keeps out web pages of other sites, and gives those that are allowed their CORS headers. */
bool access_check_site(exchange *x);

bool access_check_key(exchange *x);

/* A browser cannot set a WebSocket's headers, so it offers the protocols "token" and the key. Gives
 * that key, or NULL. */
const char *access_offered_key(const exchange *x);

/* Answers the OPTIONS request with which a browser asks before it calls. */
bool access_answer_preflight(exchange *x);

#endif
