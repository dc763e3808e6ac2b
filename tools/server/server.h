/* The server behind `utter serve`. docs/server.md is its manual.
 *
 *   listener ─ connections ─ routes, access ─▶ the handlers of routes ─ scheduler ─ utter.h
 *                    exchange, form, streaming   models, voices, metrics, assets  demand, budget
 *
 * A WebSocket (deepgram, websocket) or a client of Wyoming is a session, which carries many
 * requests, with live_text for their words.
 *
 * Each connection has a thread, and a streamed reply has another that makes it as the socket takes
 * it, so a slow reader costs no work. The scheduler says which of those threads may compute. The
 * thread that runs the server watches the sockets, for clients that have left or stalled. */
#ifndef UTTER_SERVER_SERVER_H
#define UTTER_SERVER_SERVER_H

#include <stdatomic.h>

#include "server/problem.h"

/* X(name, default, least, meaning) */
#define SERVER_LIMITS(X)                                                                           \
    X(connections, 256, 1, "open connections")                                                     \
    X(memory_mb, 0, 0, "MiB for the whole server; 0 is the models', and 1 GiB or more beside")     \
    X(start_seconds, 10, 1, "speech that could not start within this is refused at once")          \
    X(load_percent, 80, 0, "of the measured speed, that listeners may be promised")                \
    X(streams, 256, 1, "requests under way, for each model")                                       \
    X(large_streams, 8, 1, "the same for one that clones, completes, listens or is slow")          \
    X(queue, 16, 0, "requests that wait for one of those places, for each model")                  \
    X(text, 100000, 1, "characters to speak")                                                      \
    X(json_bytes, 1048576, 1, "a JSON body")                                                       \
    X(upload_bytes, 26214400, 1, "an upload")                                                      \
    X(uploads, 4, 0, "voices and documents uploaded at once; 0 allows none")                       \
    X(voices, 1000, 0, "cloned voices, for each family of models")                                 \
    X(header_seconds, 10, 1, "to send a request's headers")                                        \
    X(stall_seconds, 30, 1, "a client that neither sends nor reads")                               \
    X(drain_seconds, 25, 0, "to finish requests after SIGTERM")

typedef struct {
#define X(name, initial, least, meaning) uint32_t name;
    SERVER_LIMITS(X)
#undef X
} server_limits;

typedef struct {
    const char *source; /* as utter_model_open() takes it */
    const char *name;   /* in requests; NULL makes one from the source */
    utter_model_options options;
} model_source;

/* Lists end with NULL. It must outlive the server. */
typedef struct {
    const model_source *models;
    size_t model_count;
    const char *host, *port;
    const char *wyoming; /* "[HOST:]PORT"; may be NULL */
    const char *api_key; /* may be NULL */
    bool no_auth;
    const char *const *hosts, *const *origins;
    const char *voices;           /* a folder, which is made when it is first needed; may be NULL */
    const char *const *aliases;   /* "NAME=OTHER", of voices and models */
    const utter_lexicon *lexicon; /* for all speech; may be NULL */
    server_limits limits;
    bool quiet; /* Only failures are logged. */
    /* Writes one line, from any thread. The arguments may hold a client's control characters. */
    void (*log)(const char *format, ...) PRINTF_AT(1);
} server_config;

typedef struct server server;

/* Loads the models and starts to answer. A problem's status is BAD_REQUEST if the configuration is
 * wrong. Close *out even after a failure. */
bool server_open(const server_config *config, server **out, problem *p);

const char *server_url(const server *s);
const char *server_wyoming_url(const server *s); /* "" if there is none */

/* Serves until *stops is 1, and then finishes the requests that it has accepted. Fails if some had
 * to be cut short, because time ran out or *stops reached 2. */
bool server_run(server *s, const atomic_int *stops, problem *p);

void server_close(server *s); /* Accepts NULL. */

#endif
