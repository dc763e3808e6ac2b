#include "server/access.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* An entry may end with a slash, as it does when it is copied from a browser. */
static bool is_listed(const char *const *list, const char *name)
{
    const size_t length = strlen(name);
    for (; *list; list++)
        if (strcmp(*list, "*") == 0 || (strncasecmp(*list, name, length) == 0 &&
                                        (!(*list)[length] || strcmp(*list + length, "/") == 0)))
            return true;
    return false;
}

/* A page reaches a local server by pointing its own site's name at it. No site owns these:
 * ICANN keeps .internal for private use, and containers reach their host by such a name. */
static bool is_nobodys_name(const char *name)
{
    struct in6_addr address;
    const char *last = strrchr(name, '.');
    return strcasecmp(last ? last + 1 : name, "localhost") == 0 ||
           (last && strcasecmp(last, ".internal") == 0) ||
           inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

static bool check_host(exchange *x, const char *host)
{
    const server_config *c = x->service->config;
    if (!x->service->is_loopback && c->api_key && !c->hosts[0]) return true; /* The key guards. */
    char name[256];
    const bool in_brackets = *host == '[';
    snprintf(name, sizeof name, "%s", host + in_brackets);
    name[strcspn(name, in_brackets ? "]" : ":")] = '\0';
    if (strlen(host) < sizeof name && (is_nobodys_name(name) || strcasecmp(name, c->host) == 0 ||
                                       is_listed(c->hosts, name) || is_listed(c->hosts, host)))
        return true;
    return refuse(&x->problem, FORBIDDEN, NULL, "host_not_allowed",
                  "this server does not go by \"%.100s\"; start it with --allow-host for that name",
                  name);
}

static bool check_origin(exchange *x, const char *origin, const char *host)
{
    const char *site = strstr(origin, "://");
    if (site && host && strcasecmp(site + 3, host) == 0) return true;
    if (!is_listed(x->service->config->origins, origin))
        return refuse(&x->problem, FORBIDDEN, NULL, "origin_not_allowed",
                      "pages from \"%.100s\" may not call this server; start it with "
                      "--allow-origin for that site",
                      origin);
    reply_header(x, "Access-Control-Allow-Origin", "%s", origin);
    reply_header(x, "Access-Control-Expose-Headers",
                 "Retry-After, X-Utter-Model, X-Utter-Seed, X-Utter-Warnings");
    return true;
}

/* A browser always sends a Host, so a request without one is no page's. */
bool access_check_site(exchange *x)
{
    const char *host = exchange_header(x, "Host"), *origin = exchange_header(x, "Origin");
    return (!host || check_host(x, host)) && (!origin || check_origin(x, origin, host));
}

/* Its time depends on nothing but the length of what was given. */
static bool is_key(const char *given, const char *key)
{
    const size_t given_length = strlen(given), length = strlen(key);
    volatile size_t difference = given_length ^ length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (unsigned char)(given[i] ^ key[i % length]);
    return difference == 0;
}

static const char *after_prefix(const char *header, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (!header || strncasecmp(header, prefix, length) != 0) return NULL;
    return header + length + strspn(header + length, " ");
}

const char *access_offered_key(const exchange *x)
{
    return after_prefix(exchange_header(x, "Sec-WebSocket-Protocol"), "token,");
}

/* OpenAI's clients say "Bearer", and Deepgram's "Token". */
bool access_check_key(exchange *x)
{
    const char *key = x->service->config->api_key, *header = exchange_header(x, "Authorization");
    if (!key) return true;
    const char *given = after_prefix(header, "Bearer ");
    if (!given) given = after_prefix(header, "Token ");
    if (!given) given = access_offered_key(x);
    if (given && is_key(given, key)) return true;
    return refuse(&x->problem, UNAUTHORIZED, NULL, "invalid_api_key",
                  "the API key is %s; send this server's as \"Authorization: Bearer KEY\"",
                  given ? "wrong" : "missing");
}

bool access_answer_preflight(exchange *x)
{
    const char *wanted = exchange_header(x, "Access-Control-Request-Headers");
    if (wanted) reply_header(x, "Access-Control-Allow-Headers", "%s", wanted);
    reply_header(x, "Access-Control-Allow-Methods", "GET, POST, DELETE");
    reply_header(x, "Access-Control-Max-Age", "600");
    return reply(x, NO_CONTENT, NULL);
}
