#include "server/exchange.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/clock.h"

const char *exchange_header(const exchange *x, const char *name)
{
    return MHD_lookup_connection_value(x->http, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const exchange *x, const char *name)
{
    return MHD_lookup_connection_value(x->http, MHD_GET_ARGUMENT_KIND, name);
}

bool exchange_join(exchange *x, served_model *m, job_forecast forecast)
{
    if (!job_join(&x->job, &x->service->scheduler, &m->profile, forecast, &x->problem))
        return false;
    x->model = m;
    connection_set_job(x->connection, &x->job);
    reply_header(x, "X-Utter-Model", "%s", m->name);
    return true;
}

bool exchange_step_succeeds(exchange *x, const char *param, utter_status status)
{
    if (status == UTTER_OK || status == UTTER_EIO) x->model->is_unreadable = status == UTTER_EIO;
    return succeeds(&x->problem, param, status);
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

bool exchange_hold_memory(exchange *x, int64_t size)
{
    scheduler *s = &x->service->scheduler;
    if (size > x->memory && !scheduler_take_memory(s, size - x->memory, &x->problem)) return false;
    if (size < x->memory) scheduler_return_memory(s, x->memory - size);
    x->memory = size;
    return true;
}

void exchange_report(exchange *x, const char *method, const char *route, unsigned status,
                     unsigned least_logged)
{
    metrics_count_request(&x->service->requests, route, status);
    const server_config *c = x->service->config;
    if (status < (c->quiet ? SERVER_FAULT : least_logged)) return;
    c->log("%s%s%s %u %.0f ms%s%s%s%s", method ? method : "", method ? " " : "", route, status,
           1e3 * (clock_now() - x->began), x->model ? " " : "", x->model ? x->model->name : "",
           x->problem.status ? ": " : "", x->problem.message);
}

void exchange_free(exchange *x)
{
    bytes_free(&x->body);
    bytes_free(&x->headers);
    bytes_free(&x->out);
    bytes_free(&x->trailers);
    json_decref(x->warnings);
    exchange_hold_memory(x, 0);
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

/* libmicrohttpd refuses a field with a line break in it. */
void response_add_fields(struct MHD_Response *r, const bytes *fields, field_adder *add)
{
    for (size_t at = 0; at < fields->size;) {
        const char *name = fields->data + at, *value = name + strlen(name) + 1;
        add(r, name, value);
        at += strlen(name) + strlen(value) + 2;
    }
}

bool reply_begin(exchange *x, unsigned status, const char *type, struct MHD_Response *r)
{
    if (!r) return false;
    if (type) reply_header(x, "Content-Type", "%s", type);
    reply_header(x, "X-Content-Type-Options", "nosniff");
    reply_header(x, "Cache-Control", "no-store");
    if (x->service->draining && status != SWITCHING_PROTOCOLS)
        reply_header(x, "Connection", "close");
    response_add_fields(r, &x->headers, MHD_add_response_header);
    if (!x->headers.failed && MHD_queue_response(x->http, status, r) == MHD_YES) x->status = status;
    MHD_destroy_response(r);
    return x->status;
}

bool reply(exchange *x, unsigned status, const char *type)
{
    exchange_end_work(x);
    if (!bytes_whole(&x->out, &x->problem)) return false;
    connection_await_client(x->connection, x->out.size);
    struct MHD_Response *r =
        MHD_create_response_from_buffer(x->out.size, x->out.data, MHD_RESPMEM_MUST_COPY);
    return reply_begin(x, status, type, r) || no_memory(&x->problem);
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
