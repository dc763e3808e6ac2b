/* One request and its reply, and what all requests share. */
#ifndef UTTER_SERVER_EXCHANGE_H
#define UTTER_SERVER_EXCHANGE_H

#include <microhttpd.h>

#include "server/connections.h"
#include "server/live_text.h"
#include "server/models.h"

typedef struct {
    const server_config *config;
    bool is_loopback;
    model_list models;
    scheduler scheduler;
    connection_list connections;
    request_metrics requests;
    atomic_uint connection_count, sessions, uploads, replies;
    atomic_bool draining;
} service;

typedef struct exchange exchange;
typedef struct streamed_reply streamed_reply;

struct exchange {
    service *service;
    struct MHD_Connection *http; /* NULL for a request within a session */
    connection *connection;
    double began;

    const struct route *route; /* NULL if there is none */
    const char *method, *path;
    const char *id; /* what follows a route that ends in a slash */
    bool is_http_1_0;
    uint64_t received; /* bytes of the body */
    bytes body;
    int64_t memory;  /* granted for the body and for what is read from it */
    live_text *text; /* NULL unless the text to speak is still arriving */

    served_model *model; /* once the request has been let in */
    job job;
    void *work; /* the handler's own, until the reply is whole or the exchange ends */
    void (*free_work)(void *work);

    problem problem;
    unsigned status; /* 0 until the reply has begun */
    bytes headers;   /* for the reply: a name, then its value, each with a terminator */
    bytes out;
    json_t *warnings; /* an array, or NULL */

    streamed_reply *stream;   /* NULL unless the reply is one */
    const char *trailer_name; /* of the one that may come, or NULL */
    bytes trailers;           /* as the headers */
    size_t reserve;           /* bytes to make before the client takes them */
    bool is_stalled;          /* The reply cannot go on until more text has come. */
    bool is_whole;
};

/* A JSON body is held as it came, by the parser and as values. Its reply needs an encoder. */
enum { BODY_COPIES = 4, REPLY_BYTES = 512 << 10 };

/* NULL if the request has none. */
const char *exchange_header(const exchange *x, const char *name);
const char *exchange_parameter(const exchange *x, const char *name);

/* Asks the scheduler to let it in. From then on x->job is cancelled if the client leaves. */
bool exchange_join(exchange *x, served_model *m, job_forecast forecast);

/* As succeeds(), for a step of x->model. */
bool exchange_step_succeeds(exchange *x, const char *param, utter_status status);

/* Gives the exchange zeroed memory as its work, with the function that frees what it holds. */
void *exchange_new_work(exchange *x, size_t size, void (*free_work)(void *work));

/* Frees the work and gives up the model. It may be called again. */
void exchange_end_work(exchange *x);

/* Takes or gives back memory, so that x->memory is this many bytes. Only taking can fail. */
bool exchange_hold_memory(exchange *x, int64_t size);

/* Counts a request that has ended, and logs it if its status is at least `least_logged`. The route
 * is static, and the method may be NULL. */
void exchange_report(exchange *x, const char *method, const char *route, unsigned status,
                     unsigned least_logged);

/* Frees what the exchange holds, once its stream and its work have ended. */
void exchange_free(exchange *x);

void reply_header(exchange *x, const char *name, const char *format, ...) PRINTF_AT(3);

/* Adds a server-sent event to x->out, and takes the value. */
void reply_event(exchange *x, json_t *value);

/* Each of these begins the reply. */
bool reply(exchange *x, unsigned status, const char *type); /* with x->out */
bool reply_json(exchange *x, json_t *value);                /* Takes the value. */
bool reply_problem(exchange *x);

/* Takes the response, which may be NULL. It leaves x->problem to the caller. */
bool reply_begin(exchange *x, unsigned status, const char *type, struct MHD_Response *r);

/* Adds headers or trailers. */
typedef enum MHD_Result field_adder(struct MHD_Response *r, const char *name, const char *value);
void response_add_fields(struct MHD_Response *r, const bytes *fields, field_adder *add);

#endif
