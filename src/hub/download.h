/* The calls that use the network: for one file, and for a repository's list of files. */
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
} hub_request;

/* Gives the file's path in its snapshot, or an empty path if there is nothing to open. Bytes that
 * the cache has are not fetched again. */
utter_status hub_download(http_client *http, const hub_cache *cache, const hub_request *request,
                          char path[PATH_MAX]);

/* Sets *intact if the open file holds exactly the bytes that the etag stands for. */
utter_status hub_check_hash(int fd, const hub_file *file, bool *intact);

enum { HUB_MAX_LISTING_BYTES = 16 << 20, HUB_MAX_LISTING_VALUES = 1 << 20 };

/* Appends a repository's file names to a list of names, in the hub's order. */
utter_status hub_download_listing(http_client *http, const char *repo, const hub_options *options,
                                  buffer *names);

#endif
