/* A connection that stays open and carries requests both ways at once: a WebSocket, or Wyoming's.
 *
 * The connection's thread reads messages, which its protocol turns into requests. The requests are
 * served in order, each as an exchange with a streamed reply, so they share the scheduler, the
 * limits and the metrics with HTTP's. The thread never computes, and so can stop a request at any
 * time. A failure ends the session, once the protocol has told the client why. */
#ifndef UTTER_SERVER_SESSION_H
#define UTTER_SERVER_SESSION_H

#include "server/exchange.h"
#include "server/fields.h"

typedef struct {
    const char *route; /* for the log and the metrics */
    bool takes_text;   /* and starts with its first word; otherwise sound, and starts at its end */
    bool (*start)(exchange *x, fields f); /* joins the scheduler, and takes the fields */
    bool (*produce)(exchange *x);
} request_kind;

typedef struct live_request {
    const request_kind *kind;
    fields fields;     /* until it starts */
    exchange exchange; /* Its `body` has the sound to be heard. */
    live_text text;
    size_t characters;
    bool has_words, has_ended, has_started;
    bool has_replied; /* The protocol has been given some of the reply. */
    uint32_t rate;    /* for the protocol's use */
    struct live_request *next;
} live_request;

typedef struct session session;

/* Each function adds what the client should get to the session's `out`. */
typedef struct {
    /* Takes some of the bytes, at least one, and sets the session's `partial`. To end the session,
     * it returns false, with a problem unless the client has said goodbye. */
    bool (*read)(session *s, const char *data, size_t size, size_t *used);
    void (*send_part)(session *s, const live_request *r, const char *data, size_t size);
    void (*send_end)(session *s, const live_request *r);
    void (*send_goodbye)(session *s, const problem *p); /* The status may be 0. */
} protocol;

/* A protocol's own state starts with a session, of which it sets the first three fields. */
struct session {
    const protocol *protocol;
    exchange *exchange; /* the connection's own, which gets the problem that ends the session */
    int socket;

    bytes in, out;
    size_t partial;    /* bytes of a message that has not all come */
    bool is_finishing; /* It ends after the requests in hand. */

    live_request *first, *last;
    size_t count, characters, sound_bytes; /* in those requests */
    int wake[2];                           /* a pipe, for a request's thread to call this one */
    enum { SESSION_BUSY, SESSION_RESTING, SESSION_RECEIVING, SESSION_SENDING } phase;
    bool has_reported; /* the problem, as a request's */
};

/* Returns when the session is over, with the socket still to be closed. `in` may hold the first
 * bytes. */
void session_run(session *s);

/* The request that takes input, or NULL. */
live_request *session_open_request(const session *s);

/* Ends any open request, and adds one. Takes the fields. */
live_request *session_add_request(session *s, const request_kind *kind, fields f);

/* These three need an open request. */
bool session_add_text(session *s, const char *text);
bool session_add_sound(session *s, const int16_t *samples, size_t count);
void session_end_input(session *s);

/* Drops every request. Their work has stopped when this returns. */
void session_clear(session *s);

#endif
