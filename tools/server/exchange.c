#include "server/exchange.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STREAM_BLOCK = 16384 };

const char *exchange_header(const exchange *x, const char *name)
{
    return MHD_lookup_connection_value(x->http, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const exchange *x, const char *name)
{
    return MHD_lookup_connection_value(x->http, MHD_GET_ARGUMENT_KIND, name);
}

bool exchange_join(exchange *x, served_model *m)
{
    if (!job_join(&x->job, &m->scheduler, &x->problem)) return false;
    x->model = m;
    connection_set_job(x->connection, &x->job);
    reply_header(x, "X-Utter-Model", "%s", m->name);
    return true;
}

void *exchange_new_work(exchange *x, size_t size, void (*free_work)(void *work))
{
    x->free_work = free_work;
    x->work = calloc(1, size);
    if (!x->work) (void)no_memory(&x->problem);
    return x->work;
}

void exchange_end_work(exchange *x)
{
    connection_set_job(x->connection, NULL);
    /* The library only says that it was cancelled, and the job knows why. */
    if (x->problem.status && x->job.scheduler) job_goes_on(&x->job, &x->problem);
    if (x->work) x->free_work(x->work);
    free(x->work);
    x->work = NULL;
    job_leave(&x->job);
}

/* ---- Replies --------------------------------------------------------------------------------- */

void reply_header(exchange *x, const char *name, const char *format, ...)
{
    char value[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(value, sizeof value, format, args);
    va_end(args);
    bytes_print(&x->headers, "%s%c%s%c", name, '\0', value, '\0');
}

void reply_event(exchange *x, json_t *value)
{
    bytes_print(&x->out, "data: ");
    bytes_add_json(&x->out, value);
    bytes_print(&x->out, "\n\n");
}

/* Takes the response, which may be NULL. libmicrohttpd refuses a header with a line break in it. */
static bool begin_reply(exchange *x, unsigned status, const char *type, struct MHD_Response *r)
{
    if (!r) return no_memory(&x->problem);
    if (type) reply_header(x, "Content-Type", "%s", type);
    reply_header(x, "X-Content-Type-Options", "nosniff");
    reply_header(x, "Cache-Control", "no-store");
    if (x->service->draining) reply_header(x, "Connection", "close");
    for (size_t at = 0; at < x->headers.size;) {
        const char *name = x->headers.data + at, *value = name + strlen(name) + 1;
        MHD_add_response_header(r, name, value);
        at += strlen(name) + strlen(value) + 2;
    }
    if (!x->headers.failed && MHD_queue_response(x->http, status, r) == MHD_YES) x->status = status;
    MHD_destroy_response(r);
    connection_await_client(x->connection);
    return x->status || no_memory(&x->problem);
}

bool reply(exchange *x, unsigned status, const char *type)
{
    exchange_end_work(x);
    return bytes_whole(&x->out, &x->problem) &&
           begin_reply(
               x, status, type,
               MHD_create_response_from_buffer(x->out.size, x->out.data, MHD_RESPMEM_MUST_COPY));
}

static bool reply_with_value(exchange *x, unsigned status, json_t *value)
{
    bytes_free(&x->out);
    bytes_add_json(&x->out, value);
    bytes_add(&x->out, "\n", 1);
    return reply(x, status, "application/json");
}

bool reply_json(exchange *x, json_t *value)
{
    return reply_with_value(x, OK, value);
}

bool reply_problem(exchange *x)
{
    exchange_end_work(x);
    if (x->problem.status == UNAVAILABLE) reply_header(x, "Retry-After", "1");
    if (x->problem.status == UNAUTHORIZED) reply_header(x, "WWW-Authenticate", "Bearer");
    return reply_with_value(x, x->problem.status, problem_json(&x->problem));
}

/* ---- Streams --------------------------------------------------------------------------------- */

/* The model is given up before the last bytes go, so the client's next request finds it free. */
static bool refill(exchange *x)
{
    bool ok;
    x->out.size = x->sent = 0;
    do
        ok = x->produce(x) && bytes_whole(&x->out, &x->problem);
    while (ok && x->out.size == 0 && !x->is_whole);
    if (!ok || x->is_whole) exchange_end_work(x);
    return ok;
}

/* After a failure the last chunk never comes. HTTP/1.0 has no chunks, so it gets a reset. */
static ssize_t read_stream(void *user, uint64_t position, char *to, size_t room)
{
    (void)position;
    exchange *x = user;
    if (x->sent == x->out.size && !x->is_whole && !x->problem.status) {
        connection_await_server(x->connection);
        if (!refill(x)) {
            bytes_free(&x->out);
            if (x->has_events) reply_event(x, problem_json(&x->problem));
        }
    }
    connection_await_client(x->connection);

    const size_t left = x->out.size - x->sent, size = left < room ? left : room;
    if (size == 0 && !x->problem.status) return MHD_CONTENT_READER_END_OF_STREAM;
    if (size == 0) {
        if (x->is_http_1_0) connection_reset(x->connection);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    memcpy(to, x->out.data + x->sent, size);
    x->sent += size;
    return (ssize_t)size;
}

bool reply_stream(exchange *x, const char *type, producer *produce)
{
    x->produce = produce;
    x->has_events = !type;
    if (!refill(x)) return false;
    reply_header(x, "X-Accel-Buffering", "no"); /* for nginx */
    return begin_reply(
        x, OK, type ? type : "text/event-stream",
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, x, NULL));
}
