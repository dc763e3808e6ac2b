/* The environment variables of the hub's own client. An empty one counts as unset. */
#ifndef UTTER_HUB_ENVIRONMENT_H
#define UTTER_HUB_ENVIRONMENT_H

#include "hub/files.h"

enum { HUB_TOKEN_BYTES = 4096 };

utter_status hub_cache_folder(char path[PATH_MAX]);

/* utter's own cache, for packed weights. An empty string if UTTER_CACHE is "off". */
utter_status own_cache_folder(char path[PATH_MAX]);

/* Gives an empty string if there is no token. */
utter_status hub_token(char token[HUB_TOKEN_BYTES]);

/* The hub's address as the user wrote it, so it may end in slashes. */
const char *hub_endpoint(void);

/* A file of trusted certificates, or NULL for the system's. */
const char *hub_certificates(void);

/* The variable that forbids the network, or NULL. */
const char *hub_offline_variable(void);

/* The seconds of silence after which to give up on a file's headers, and on a body. */
long hub_head_timeout(void);
long hub_body_timeout(void);

#endif
