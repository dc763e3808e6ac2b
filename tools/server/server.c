#include "server/server.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/listener.h"

struct server {
    listener listener;
    struct MHD_Daemon *daemon;
};

static enum MHD_Result answer(void *user, struct MHD_Connection *c, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **state)
{
    (void)user, (void)method, (void)version, (void)data, (void)size, (void)state;
    struct MHD_Response *r = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    const enum MHD_Result result =
        MHD_queue_response(c, strcmp(path, "/health") ? NOT_FOUND : OK, r);
    MHD_destroy_response(r);
    return result;
}

bool server_open(const server_config *config, server **out, problem *p)
{
    server *s = *out = calloc(1, sizeof *s);
    if (!s) return no_memory(p);
    if (!listener_open(&s->listener, config, p) || !listener_start(&s->listener, p)) return false;
    s->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, answer, s,
                                 MHD_OPTION_LISTEN_SOCKET, s->listener.socket, MHD_OPTION_END);
    return s->daemon || no_memory(p);
}

const char *server_url(const server *s)
{
    return s->listener.url;
}

bool server_run(server *s, const atomic_int *stops, problem *p)
{
    (void)s, (void)p;
    while (!*stops)
        usleep(50000);
    return true;
}

void server_close(server *s)
{
    if (s && s->daemon) MHD_stop_daemon(s->daemon);
    free(s);
}
