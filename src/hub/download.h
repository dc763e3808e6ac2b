/* Brings one file into the cache. */
#ifndef UTTER_HUB_DOWNLOAD_H
#define UTTER_HUB_DOWNLOAD_H

#include "hub/cache.h"
#include "hub/http.h"
#include "hub/hub.h"

typedef struct {
    const char *repo, *name;
    const hub_options *options;
    bool is_optional; /* A file that the hub lacks is noted in the cache, and is no failure. */
    bool is_probe;    /* Only ask whether the file can be had. */
} hub_wish;

/* Gives the file's path in its snapshot, or an empty one if there is nothing to open. Bytes that
 * the cache has are not fetched again. */
utter_status hub_download(http_client *http, const hub_cache *cache, const hub_wish *wish,
                          char path[PATH_MAX]);

#endif
