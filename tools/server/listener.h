/* The socket that the server listens on. */
#ifndef UTTER_SERVER_LISTENER_H
#define UTTER_SERVER_LISTENER_H

#include "server/server.h"

typedef struct {
    int socket; /* -1 if there is none */
    bool is_loopback;
    char url[96];
} listener;

/* Takes the address, so that a wrong one is found before any model loads. Clients are still
 * refused until listener_start(). */
bool listener_open(listener *l, const server_config *config, problem *p);
bool listener_start(const listener *l, problem *p);

#endif
