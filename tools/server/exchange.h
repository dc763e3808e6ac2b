/* One request and its reply, and what all requests share. */
#ifndef UTTER_SERVER_EXCHANGE_H
#define UTTER_SERVER_EXCHANGE_H

#include <microhttpd.h>

#include "server/connections.h"
#include "server/models.h"

typedef struct {
    const server_config *config;
    bool is_loopback;
    model_list models;
    connection_list connections;
    request_metrics requests;
    atomic_uint connection_count, uploads, replies;
    atomic_bool draining;
} service;

typedef struct exchange exchange;

/* Adds the next part of the reply to x->out, and sets x->is_whole with the last. */
typedef bool producer(exchange *x);

struct exchange {
    service *service;
    struct MHD_Connection *http;
    connection *connection;
    double began;

    const struct route *route; /* NULL if there is none */
    const char *method, *path;
    const char *id; /* what follows a route that ends in a slash */
    bool is_http_1_0;
    uint64_t received; /* bytes of the body */
    bytes body;

    served_model *model; /* once the request has been let in */
    job job;
    void *work; /* the handler's own, until the reply is whole or the exchange ends */
    void (*free_work)(void *work);

    problem problem;
    unsigned status; /* 0 until the reply has begun */
    bytes headers;   /* for the reply: a name, then its value, each with a terminator */
    bytes out;
    size_t sent; /* of `out` */
    producer *produce;
    bool has_events, is_whole;
};

/* NULL if the request has none. */
const char *exchange_header(const exchange *x, const char *name);
const char *exchange_parameter(const exchange *x, const char *name);

/* Joins the model's queue. From then on x->job is cancelled if the client leaves. */
bool exchange_join(exchange *x, served_model *m);

/* Gives the exchange zeroed memory as its work, with the function that frees what it holds. */
void *exchange_new_work(exchange *x, size_t size, void (*free_work)(void *work));

/* Frees the work and gives up the model. It may be called again. */
void exchange_end_work(exchange *x);

void reply_header(exchange *x, const char *name, const char *format, ...) PRINTF_AT(3);

/* Adds a server-sent event to x->out, and takes the value. */
void reply_event(exchange *x, json_t *value);

/* Each of these begins the reply. */
bool reply(exchange *x, unsigned status, const char *type); /* with x->out */
bool reply_json(exchange *x, json_t *value);                /* Takes the value. */
bool reply_problem(exchange *x);

/* Makes the first part before it sends a status, and the others as the socket takes them. A NULL
 * type means server-sent events. */
bool reply_stream(exchange *x, const char *type, producer *produce);

#endif
