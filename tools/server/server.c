#include "server/server.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/clock.h"
#include "server/listener.h"
#include "server/routes.h"

enum { TICK_MS = 25, SPARE_CONNECTIONS = SOMAXCONN };

/* In seconds, at the server's end: for a request that is already on its way down an idle
 * connection, and for cancelled requests to tell their clients. */
#define LAST_CALL 0.25
#define LAST_WORDS 0.5

struct server {
    service service;
    listener listener;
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
                           MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC;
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
    if (!listener_open(&s->listener, config, p)) return false;
    s->service.is_loopback = s->listener.is_loopback;
    return models_open(&s->service.models, config, p) && start_scheduler(&s->service, p) &&
           start_daemon(s, p) && listener_start(&s->listener, p);
}

const char *server_url(const server *s)
{
    return s->listener.url;
}

/* ---- Running --------------------------------------------------------------------------------- */

static bool client_is_waiting(const server *s, int milliseconds)
{
    return poll(&(struct pollfd){ .fd = s->listener.socket, .events = POLLIN }, 1, milliseconds) >
           0;
}

/* False if there is no client, or no descriptor for it. */
static bool accept_client(server *s)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    const int fd = accept(s->listener.socket, (struct sockaddr *)&address, &size);
    if (fd < 0) return errno == ECONNABORTED;
    s->service.connection_count++;
    if (MHD_add_connection(s->daemon, fd, (struct sockaddr *)&address, size) != MHD_YES)
        s->service.connection_count--;
    return true;
}

/* Past the limit, clients wait in the system's queue. */
static void accept_clients_until(server *s, double end)
{
    for (double now; (now = clock_now()) < end;) {
        const int left = 1 + (int)(1e3 * (end - now));
        if (!client_is_waiting(s, left)) return;
        if (s->service.connection_count < s->service.config->limits.connections && accept_client(s))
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
    connections_watch(&v->connections, clock_now(),
                      v->draining ? LAST_CALL : limits->header_seconds,
                      v->connection_count >= limits->connections);
}

/* Clients that the system has let in already count as accepted. */
static void stop_listening(server *s)
{
    s->service.draining = true;
    for (int i = 0; i < SPARE_CONNECTIONS && accept_client(s); i++) {
    }
    close(s->listener.socket);
    s->listener.socket = -1;
}

bool server_run(server *s, const atomic_int *stops, problem *p)
{
    service *v = &s->service;
    while (!*stops)
        tick(s);

    stop_listening(s);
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
    if (s->daemon) MHD_stop_daemon(s->daemon);
    if (s->listener.socket >= 0) close(s->listener.socket);
    models_close(&s->service.models);
    free(s);
}
