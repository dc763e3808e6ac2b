#include "server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where to listen, and the options that said so. */
typedef struct {
    const char *scheme, *host, *port;
    const char *host_option, *port_option;
    bool may_be_public;
} place;

static bool is_loopback(const struct addrinfo *a)
{
    if (a->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)a->ai_addr)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)a->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static void write_url(listener *l, const char *scheme)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof address;
    char host[64] = "", port[8] = "";
    getsockname(l->socket, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(l->url, sizeof l->url, strchr(host, ':') ? "%s://[%s]:%s" : "%s://%s:%s", scheme, host,
             port);
}

static bool bind_to(listener *l, const struct addrinfo *a, const place *c, problem *p)
{
    l->is_loopback = is_loopback(a);
    if (!l->is_loopback && !c->may_be_public)
        return invalid(p, NULL,
                       "other machines can reach %s; set UTTER_API_KEY, or give --no-auth to let "
                       "anyone in",
                       c->host);
    const int yes = 1;
    l->socket = socket(a->ai_family, a->ai_socktype, a->ai_protocol);
    if (l->socket < 0 || fcntl(l->socket, F_SETFL, O_NONBLOCK) != 0 ||
        setsockopt(l->socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(l->socket, a->ai_addr, a->ai_addrlen) != 0)
        return fault(p, "cannot listen on %s, port %s (%s); choose another %s or %s", c->host,
                     c->port, strerror(errno), c->host_option, c->port_option);
    write_url(l, c->scheme);
    return true;
}

static bool open_at(listener *l, const place *c, problem *p)
{
    const char *port = c->port;
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
        return invalid(p, NULL, "%s takes a whole number from 0 to 65535, not \"%s\"",
                       c->port_option, port);

    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *found;
    const int error = getaddrinfo(c->host, port, &hints, &found);
    if (error)
        return invalid(p, NULL, "%s %s is no address (%s); give one such as 127.0.0.1",
                       c->host_option, c->host, gai_strerror(error));

    /* Of a name's addresses, such as localhost's, every client tries the IPv4 one. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    const bool ok = bind_to(l, chosen, c, p);
    freeaddrinfo(found);
    return ok;
}

bool listener_open_http(listener *l, const server_config *c, problem *p)
{
    const place http = { "http", c->host, c->port, "--host", "--port", c->api_key || c->no_auth };
    return open_at(l, &http, p);
}

/* Wyoming has no key. So it ignores --host, and is public only at an address that is given here. */
bool listener_open_wyoming(listener *l, const char *address, problem *p)
{
    char host[256] = "127.0.0.1";
    const char *colon = strrchr(address, ':');
    const int brackets = colon && *address == '[' && colon[-1] == ']';
    if (colon)
        snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * brackets,
                 address + brackets);
    const place wyoming = {
        "tcp", host, colon ? colon + 1 : address, "--wyoming's host", "--wyoming's port", true
    };
    return open_at(l, &wyoming, p);
}

bool listener_start(const listener *l, problem *p)
{
    return l->socket < 0 || listen(l->socket, SOMAXCONN) == 0 ||
           fault(p, "cannot listen on %s (%s); choose another port", l->url, strerror(errno));
}

void listener_close(listener *l)
{
    if (l->socket >= 0) close(l->socket);
    l->socket = -1;
}
