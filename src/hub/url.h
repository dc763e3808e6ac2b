/* Web addresses. */
#ifndef UTTER_HUB_URL_H
#define UTTER_HUB_URL_H

#include "base/buffer.h"

/* Starts zeroed. */
typedef struct {
    char *text;
    char *origin; /* "scheme://host:port", with no password, so that messages may show it */
} hub_url;

/* Moves to an HTTP or HTTPS address, which may be relative to the present one. Gives UTTER_EFORMAT
 * for any other text. */
utter_status hub_url_move(hub_url *url, const char *address);

/* Sets the address to a path below `base`, and escapes the path. */
utter_status hub_url_join(hub_url *url, const char *base, const char *path);

bool hub_url_same_origin(const hub_url *a, const hub_url *b);
bool hub_url_is_https(const hub_url *url);
void hub_url_free(hub_url *url);

#endif
