#include "server/routes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/access.h"
#include "server/clock.h"
#include "server/form.h"
#include "server/handlers.h"
#include "server/streaming.h"

/* A refused body is read and dropped, up to this much past its limit: a client that is still
 * sending when the connection closes never sees the reply. */
enum { DROPPED_BYTES = 32 << 20 };

enum {
    NO_KEY = 1,
    UNLOGGED = 2,     /* unless it fails */
    HOLDS_UPLOAD = 4, /* The limit `uploads` does not bound its files, so they count as memory. */
};

typedef struct route {
    const char *method, *path; /* A path that ends with a slash is followed by a name. */
    handler *handle;
    unsigned flags;
    handler *begin_form; /* NULL unless the body is a form, which is taken as it comes */
} route;

static bool handle_health(exchange *x)
{
    if (x->service->draining)
        return refuse(&x->problem, UNAVAILABLE, NULL, "server_stopping", "the server is stopping");
    const model_list *models = &x->service->models;
    for (const served_model *m = models->items; m < models->items + models->count; m++) {
        if (m->is_unreadable)
            return refuse(&x->problem, UNAVAILABLE, NULL, "model_unreadable",
                          "a model's file has changed or cannot be read; restart the server");
        if (utter_model_device_status(m->model) != UTTER_OK)
            return refuse(&x->problem, UNAVAILABLE, NULL, "device_failed",
                          "a model's GPU does not work; check its driver and free memory");
    }
    return reply_json(x, json_pack("{ss ss}", "status", "ok", "version", utter_version()));
}

static const route routes[] = {
    { "POST", "/v1/audio/speech", handle_speech, 0, NULL },
    { "POST", "/v1/audio/transcriptions", handle_transcription, HOLDS_UPLOAD, begin_transcription },
    { "POST", "/v1/audio/translations", handle_translation, HOLDS_UPLOAD, begin_transcription },
    { "GET", "/v1/speak", handle_deepgram_socket, 0, NULL },
    { "POST", "/v1/speak", handle_deepgram_post, 0, NULL },
    { "POST", "/v1/completions", handle_completion, 0, NULL },
    { "GET", "/v1/models", handle_model_list, 0, NULL },
    { "GET", "/v1/models/", handle_model, 0, NULL },
    { "GET", "/v1/audio/models", handle_speech_model_list, 0, NULL },
    { "GET", "/v1/audio/voices", handle_voice_list, 0, NULL },
    { "POST", "/v1/audio/voices", handle_voice_upload, 0, begin_voice_upload },
    { "DELETE", "/v1/audio/voices/", handle_voice_removal, 0, NULL },
    { "POST", "/v1/documents", handle_document, HOLDS_UPLOAD, begin_document },
    { "GET", "/health", handle_health, NO_KEY | UNLOGGED, NULL },
    { "GET", "/metrics", handle_metrics, UNLOGGED, NULL },
};
static const route asset_route = { "GET", "/", handle_asset, NO_KEY | UNLOGGED, NULL };
static const route preflight_route = { "OPTIONS", "*", access_answer_preflight, NO_KEY | UNLOGGED,
                                       NULL };

static bool has_path(const route *r, const char *path)
{
    if (r == &asset_route) return is_asset(path);
    const size_t length = strlen(r->path);
    return strncmp(r->path, path, length) == 0 && !path[length] == (r->path[length - 1] != '/');
}

static bool find_route(exchange *x)
{
    const char *method = strcmp(x->method, "HEAD") == 0 ? "GET" : x->method;
    bytes others = { 0 };
    for (size_t i = 0; i <= COUNT_OF(routes) && !x->route; i++) {
        const route *r = i < COUNT_OF(routes) ? &routes[i] : &asset_route;
        if (!has_path(r, x->path)) continue;
        x->id = x->path + strlen(r->path);
        if (strcmp(method, r->method) == 0) x->route = r;
        if (strcmp(method, preflight_route.method) == 0) x->route = &preflight_route;
        bytes_print(&others, "%s%s", others.size ? ", " : "", r->method);
    }
    if (!x->route && others.size) {
        reply_header(x, "Allow", "%s", others.data);
        problem_set(&x->problem, WRONG_METHOD, NULL, "method_not_allowed",
                    "this route does not take %.20s; use %s", x->method, others.data);
    } else if (!x->route) {
        problem_set(&x->problem, NOT_FOUND, NULL, "unknown_url",
                    "there is no route %.100s; a client's base URL ends with /v1, and "
                    "/openapi.json lists the routes",
                    x->path);
    }
    bytes_free(&others);
    return x->route;
}

/* ---- The body -------------------------------------------------------------------------------- */

static bool is_upload(const exchange *x)
{
    return x->route && x->route->begin_form;
}

static uint64_t body_limit(const exchange *x)
{
    const server_limits *limits = &x->service->config->limits;
    return is_upload(x) ? limits->upload_bytes : limits->json_bytes;
}

static uint64_t promised_size(const exchange *x)
{
    const char *length = exchange_header(x, "Content-Length");
    return length ? strtoull(length, NULL, 10) : 0;
}

static bool check_size(exchange *x, uint64_t size)
{
    return size <= body_limit(x) ||
           refuse(&x->problem, TOO_LARGE, NULL, "request_too_large",
                  "the body is over %" PRIu64 " bytes; send less, or raise the server's limit %s",
                  body_limit(x), is_upload(x) ? "upload_bytes" : "json_bytes");
}

static int64_t memory_for(const exchange *x, uint64_t body_size)
{
    const int copies = !is_upload(x) ? BODY_COPIES : x->route->flags & HOLDS_UPLOAD ? 1 : 0;
    return copies * (int64_t)body_size + REPLY_BYTES;
}

static bool take_memory(exchange *x)
{
    if (strcmp(x->route->method, "POST") != 0) return true;
    const bool is_chunked = exchange_header(x, "Transfer-Encoding");
    return exchange_hold_memory(x, memory_for(x, is_chunked ? body_limit(x) : promised_size(x)));
}

static bool take_part(exchange *x, const char *data, size_t size)
{
    if (!check_size(x, x->received)) return false;
    if (is_upload(x)) return form_receive(x, data, size);
    bytes_add(&x->body, data, size);
    return bytes_whole(&x->body, &x->problem);
}

static bool receive(exchange *x, const char *data, size_t size)
{
    connection_received(x->connection, size);
    x->received += size;
    if (!x->problem.status && !take_part(x, data, size)) exchange_end_work(x);
    return x->received <= body_limit(x) + DROPPED_BYTES;
}

/* ---- A request from start to end ------------------------------------------------------------- */

static bool check_headers(exchange *x)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(x->http, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    if (info && info->header_size > HEADER_BYTES)
        return refuse(&x->problem, HEADERS_TOO_LARGE, NULL, "request_too_large",
                      "the headers are over %d bytes; send fewer", HEADER_BYTES);
    return access_check_site(x) && find_route(x) &&
           (x->route->flags & NO_KEY || access_check_key(x)) && check_size(x, promised_size(x)) &&
           take_memory(x) && (!is_upload(x) || x->route->begin_form(x));
}

static bool begin(exchange *x)
{
    if (check_headers(x)) return true;
    exchange_end_work(x);
    const bool reads_body =
        !exchange_header(x, "Expect") && promised_size(x) <= body_limit(x) + DROPPED_BYTES;
    return reads_body || reply_problem(x);
}

static bool answer(exchange *x)
{
    connection_await_server(x->connection);
    const int64_t needed = memory_for(x, x->received);
    if (needed < x->memory) exchange_hold_memory(x, needed);
    return (!x->problem.status && x->route->handle(x)) || reply_problem(x);
}

static exchange *new_exchange(service *s, struct MHD_Connection *http, const char *path,
                              const char *method, const char *version)
{
    connection *c =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange *x = c && connection_begin_request(c) ? malloc(sizeof *x) : NULL;
    if (x)
        *x = (exchange){ s,
                         http,
                         c,
                         clock_now(),
                         .method = method,
                         .path = path,
                         .is_http_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0 };
    return x;
}

/* It is called with the headers, with each part of the body, and once more. */
enum MHD_Result route_request(void *user, struct MHD_Connection *http, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **state)
{
    exchange *x = *state;
    bool ok;
    if (!x) {
        *state = x = new_exchange(user, http, path, method, version);
        ok = x && begin(x);
    } else if (*size) {
        ok = receive(x, data, *size);
        *size = 0;
    } else {
        ok = x->status || answer(x);
    }
    return ok ? MHD_YES : MHD_NO;
}

/* A stream that failed counts by its failure, although its status was 200. */
static void report(exchange *x, bool was_sent)
{
    const unsigned status = x->problem.status ? x->problem.status
                            : was_sent        ? x->status
                                              : CLIENT_LEFT;
    const route *r = x->route ? x->route : &(route){ "?", "?", NULL, 0, NULL };
    exchange_report(x, r->method, r->path, status, r->flags & UNLOGGED ? BAD_REQUEST : OK);
}

void route_end_request(void *user, struct MHD_Connection *http, void **state,
                       enum MHD_RequestTerminationCode how)
{
    (void)user, (void)http;
    exchange *x = *state;
    if (!x) return;
    exchange_end_stream(x);
    exchange_end_work(x);
    report(x, how == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    connection_end_request(x->connection);
    exchange_free(x);
    free(x);
    *state = NULL;
}
