#include "server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_loopback(const struct addrinfo *a)
{
    if (a->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)a->ai_addr)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)a->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static void write_url(listener *l)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof address;
    char host[64] = "", port[8] = "";
    getsockname(l->socket, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(l->url, sizeof l->url, strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host,
             port);
}

static bool bind_to(listener *l, const struct addrinfo *a, const server_config *c, problem *p)
{
    l->is_loopback = is_loopback(a);
    if (!l->is_loopback && !c->api_key && !c->no_auth)
        return invalid(p, NULL,
                       "other machines can reach %s; set UTTER_API_KEY, or give --no-auth to let "
                       "anyone in",
                       c->host);
    const int yes = 1;
    l->socket = socket(a->ai_family, a->ai_socktype, a->ai_protocol);
    if (l->socket < 0 || fcntl(l->socket, F_SETFL, O_NONBLOCK) != 0 ||
        setsockopt(l->socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(l->socket, a->ai_addr, a->ai_addrlen) != 0)
        return fault(p, "cannot listen on %s, port %s (%s); choose another --host or --port",
                     c->host, c->port, strerror(errno));
    write_url(l);
    return true;
}

bool listener_open(listener *l, const server_config *config, problem *p)
{
    l->socket = -1;
    const char *port = config->port;
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
        return invalid(p, NULL, "--port takes a whole number from 0 to 65535, not \"%s\"", port);

    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *found;
    const int error = getaddrinfo(config->host, port, &hints, &found);
    if (error)
        return invalid(p, NULL, "--host %s is no address (%s); give one such as 127.0.0.1",
                       config->host, gai_strerror(error));

    /* Of a name's addresses, such as localhost's, every client tries the IPv4 one. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    const bool ok = bind_to(l, chosen, config, p);
    freeaddrinfo(found);
    return ok;
}

bool listener_start(const listener *l, problem *p)
{
    return listen(l->socket, SOMAXCONN) == 0 ||
           fault(p, "cannot listen on %s (%s); choose another --port", l->url, strerror(errno));
}
