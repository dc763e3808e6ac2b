#include "server/server.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "server/clock.h"
#include "server/listener.h"
#include "server/routes.h"
#include "server/wyoming.h"

enum { TICK_MS = 25, SPARE_CONNECTIONS = SOMAXCONN };

#define LAST_WORDS 0.5 /* seconds, for cancelled requests to tell their clients */

struct server {
    service service;
    listener http, wyoming;
    size_t last_port; /* the index of the one whose client was last accepted */
    struct MHD_Daemon *daemon;
};

static void note_connection(void *user, struct MHD_Connection *http, void **context,
                            enum MHD_ConnectionNotificationCode what)
{
    service *s = user;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        const int fd = MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *context = connection_add(&s->connections, fd);
        if (!*context) shutdown(fd, SHUT_RDWR);
    } else {
        if (*context) connection_remove(*context);
        s->connection_count--;
    }
}

/* Clients are accepted here and not by libmicrohttpd, which drops them at its limit and when it
 * stops. It shares a connection's memory between the headers and its buffers. */
static bool start_daemon(server *s, problem *p)
{
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                           MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC | MHD_ALLOW_UPGRADE;
    /* clang-format off */
    s->daemon = MHD_start_daemon(flags, 0, NULL, NULL, route_request, &s->service,
        MHD_OPTION_NOTIFY_COMPLETED, route_end_request, &s->service,
        MHD_OPTION_NOTIFY_CONNECTION, note_connection, &s->service,
        MHD_OPTION_CONNECTION_LIMIT, s->service.config->limits.connections + SPARE_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)3 * HEADER_BYTES,
        MHD_OPTION_END);
    /* clang-format on */
    return s->daemon || fault(p, "cannot start the server's thread; close other programs");
}

/* The budget depends on what the models turn out to take. */
static bool start_scheduler(service *s, problem *p)
{
    const server_limits *limits = &s->config->limits;
    bool has_large_model = false;
    for (size_t i = 0; i < s->models.count; i++)
        has_large_model |= s->models.items[i].profile.is_large;
    scheduler_init(&s->scheduler, limits, utter_model_threads(s->models.items[0].model));
    return budget_init(&s->scheduler.budget, (int64_t)limits->memory_mb * MEBIBYTE,
                       resident_memory(), (int64_t)utter_memory_limit(), has_large_model, p);
}

bool server_open(const server_config *config, server **out, problem *p)
{
    server *s = *out = calloc(1, sizeof *s);
    if (!s) return no_memory(p);
    json_object_seed(0); /* before there are threads */
    s->service.config = config;
    s->service.connections = (connection_list){ PTHREAD_MUTEX_INITIALIZER, &config->limits, NULL };
    s->service.requests.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    s->http.socket = s->wyoming.socket = -1;
    if (!listener_open_http(&s->http, config, p) ||
        (config->wyoming && !listener_open_wyoming(&s->wyoming, config->wyoming, p)))
        return false;
    if (config->wyoming && !s->wyoming.is_loopback && config->api_key)
        config->log("warning: Wyoming has no key, so anyone who can reach %s may use the models",
                    s->wyoming.url);
    s->service.is_loopback = s->http.is_loopback;
    return models_open(&s->service.models, config, p) && start_scheduler(&s->service, p) &&
           start_daemon(s, p) && listener_start(&s->http, p) && listener_start(&s->wyoming, p);
}

const char *server_url(const server *s)
{
    return s->http.url;
}

const char *server_wyoming_url(const server *s)
{
    return s->wyoming.url;
}

/* ---- Running --------------------------------------------------------------------------------- */

/* False if there is no client, or no descriptor for it. */
static bool accept_client(server *s, const listener *l)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    const int fd = accept(l->socket, (struct sockaddr *)&address, &size);
    if (fd < 0) return errno == ECONNABORTED;
    s->service.connection_count++;
    const bool is_added = l == &s->http
                              ? MHD_add_connection(s->daemon, fd, (struct sockaddr *)&address, size)
                              : wyoming_add_client(&s->service, fd);
    if (!is_added) s->service.connection_count--;
    return true;
}

/* Past the limit, clients wait in the system's queue. The two ports take turns to go first. */
static void accept_clients_until(server *s, double end)
{
    const listener *const ports[] = { &s->http, &s->wyoming };
    for (double now; (now = clock_now()) < end;) {
        const int left = 1 + (int)(1e3 * (end - now));
        struct pollfd waiting[] = { { ports[0]->socket, POLLIN, 0 },
                                    { ports[1]->socket, POLLIN, 0 } };
        if (poll(waiting, COUNT_OF(waiting), left) <= 0) return;
        const size_t chosen = waiting[!s->last_port].revents ? !s->last_port : s->last_port;
        if (s->service.connection_count < s->service.config->limits.connections &&
            accept_client(s, ports[s->last_port = chosen]))
            continue;
        connections_make_room(&s->service.connections);
        poll(NULL, 0, left);
    }
}

static void tick(server *s)
{
    service *v = &s->service;
    accept_clients_until(s, clock_now() + 1e-3 * TICK_MS);
    const server_limits *limits = &v->config->limits;
    scheduler_tick(&v->scheduler);
    connections_watch(&v->connections, clock_now(), v->connection_count >= limits->connections,
                      v->draining);
}

/* Clients that the system has let in already count as accepted. */
static void stop_listening(server *s, listener *l)
{
    for (int i = 0; i < SPARE_CONNECTIONS && accept_client(s, l); i++) {
    }
    listener_close(l);
}

bool server_run(server *s, const atomic_int *stops, problem *p)
{
    service *v = &s->service;
    while (!*stops)
        tick(s);

    v->draining = true;
    stop_listening(s, &s->http);
    stop_listening(s, &s->wyoming);
    if (!v->config->quiet)
        v->config->log("finishing the requests in hand; signal again to cut them");
    double end = clock_now() + v->config->limits.drain_seconds;
    while (v->connection_count && *stops < 2 && clock_now() < end)
        tick(s);

    const unsigned cut = connections_cancel_jobs(&v->connections);
    for (end = clock_now() + LAST_WORDS; v->connection_count && clock_now() < end;)
        tick(s);
    connections_reset(&v->connections);
    return cut == 0 || fault(p, "stopped with %u request%s unfinished%s", cut, cut == 1 ? "" : "s",
                             *stops < 2 ? "; raise the limit drain_seconds to wait longer" : "");
}

void server_close(server *s)
{
    if (!s) return;
    while (s->service.sessions) /* Their connections have been reset. */
        poll(NULL, 0, 1);
    if (s->daemon) MHD_stop_daemon(s->daemon);
    listener_close(&s->http);
    listener_close(&s->wyoming);
    models_close(&s->service.models);
    free(s);
}
