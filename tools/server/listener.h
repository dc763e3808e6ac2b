/* A socket that the server listens on. */
#ifndef UTTER_SERVER_LISTENER_H
#define UTTER_SERVER_LISTENER_H

#include "server/server.h"

typedef struct {
    int socket; /* -1 if there is none */
    bool is_loopback;
    char url[96];
} listener;

/* These take the address, so that a wrong one is found before any model loads. Clients are still
 * refused until listener_start(). */
bool listener_open_http(listener *l, const server_config *config, problem *p);
bool listener_open_wyoming(listener *l, const char *address, problem *p); /* [HOST:]PORT */

/* These two accept a listener with no socket. */
bool listener_start(const listener *l, problem *p);
void listener_close(listener *l);

#endif
