/* The server's end of a WebSocket (RFC 6455) that takes text messages. wslay does the frames. It
 * knows no socket: bytes come as arguments, and go to a buffer. */
#ifndef UTTER_SERVER_WEBSOCKET_H
#define UTTER_SERVER_WEBSOCKET_H

#include <wslay/wslay.h>

#include "server/exchange.h"

/* Answers a request to open one. `run` gets the socket, on this thread, once the reply has gone. */
bool websocket_check_request(exchange *x);
bool websocket_accept(exchange *x, MHD_UpgradeHandler run);

/* The caller sets the first five fields. */
typedef struct {
    bool (*take_message)(void *user, bytes *text); /* may free the text; fails with the problem */
    void *user;
    size_t longest; /* message, in bytes */
    bytes *out;
    problem *problem;

    wslay_event_context_ptr frames;
    const char *input;
    size_t input_size;
    bytes message; /* so far */
    bool in_control_frame;
} websocket;

bool websocket_open(websocket *w);
void websocket_free(websocket *w);

/* Returns false once no more can be read: with a problem, or because the client has closed. */
bool websocket_read(websocket *w, const char *data, size_t size);

void websocket_send_binary(websocket *w, const void *data, size_t size);
void websocket_send_json(websocket *w, json_t *value); /* Takes the value. */
void websocket_send_close(websocket *w, uint16_t code);

#endif
