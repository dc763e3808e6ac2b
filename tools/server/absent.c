/* The build without UTTER_SERVER. */
#include "server/server.h"

bool server_open(const server_config *config, server **out, problem *p)
{
    (void)config;
    *out = NULL;
    return server_run(NULL, NULL, p);
}

const char *server_url(const server *s)
{
    (void)s;
    return "";
}

const char *server_wyoming_url(const server *s)
{
    return server_url(s);
}

bool server_run(server *s, const atomic_int *stops, problem *p)
{
    (void)s, (void)stops;
    return fault(p, "this build has no server; build utter with -DUTTER_SERVER=ON");
}

void server_close(server *s)
{
    (void)s;
}
