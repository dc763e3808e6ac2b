/* Brings the newest version of one file into the cache. */
#ifndef UTTER_HUB_DOWNLOAD_H
#define UTTER_HUB_DOWNLOAD_H

#include "hub/cache.h"
#include "hub/http.h"
#include "hub/hub.h"

/* Gives the file's path in its snapshot. Bytes that the cache has are not fetched again. */
utter_status hub_download(http_client *http, const hub_cache *cache, const char *repo,
                          const char *name, const hub_options *options, char path[PATH_MAX]);

#endif
