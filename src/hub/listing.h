/* The names of a repository's files, from the hub's API. */
#ifndef UTTER_HUB_LISTING_H
#define UTTER_HUB_LISTING_H

#include "hub/http.h"

enum { HUB_MAX_LISTING_BYTES = 16 << 20, HUB_MAX_LISTING_VALUES = 1 << 20 };

/* Appends them in the hub's order, each ended by a zero byte. */
utter_status hub_download_listing(http_client *http, const char *repo, const hub_options *options,
                                  buffer *names);

#endif
