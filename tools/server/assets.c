/* GET of the page, its parts and the OpenAPI file. */
#include "server/assets.h"

#include <string.h>

#include "server/handlers.h"

static const asset *find_asset(const char *path)
{
    if (*path++ != '/') return NULL;
    for (const asset *a = embedded_assets; a->name; a++)
        if (strcmp(a->name, *path ? path : "index.html") == 0) return a;
    return NULL;
}

bool is_asset(const char *path)
{
    return find_asset(path);
}

static const char *type_of(const asset *a)
{
    static const char *const types[][2] = {
        { ".html", "text/html; charset=utf-8" },
        { ".css", "text/css; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".svg", "image/svg+xml" },
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(strrchr(a->name, '.'), types[i][0]) == 0) return types[i][1];
    return "application/json";
}

bool handle_asset(exchange *x)
{
    const asset *a = find_asset(x->path);
    reply_header(x, "Content-Security-Policy",
                 "default-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; "
                 "frame-ancestors 'none'");
    bytes_add(&x->out, a->data, a->size);
    return reply(x, OK, type_of(a));
}
