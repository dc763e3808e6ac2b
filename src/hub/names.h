/* Checks on the names that become paths in the cache. The hub's replies are not trusted. */
#ifndef UTTER_HUB_NAMES_H
#define UTTER_HUB_NAMES_H

#include "hub/hub.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, HUB_MAX_FILE_NAME = HUB_FILE_BYTES - 1 };

/* A relative path that stays inside its snapshot. */
bool hub_is_file_name(const char *text);

bool hub_is_commit(const char *text);

/* The SHA-256 of a large file, or git's SHA-1 of a small one. */
bool hub_is_etag(const char *text);

#endif
