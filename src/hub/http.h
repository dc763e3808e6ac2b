/* Requests to the hub's endpoint, with its token, redirects, time-outs and retries. */
#ifndef UTTER_HUB_HTTP_H
#define UTTER_HUB_HTTP_H

#include "hub/hub.h"

typedef struct http_client http_client;

typedef enum {
    HTTP_X_REPO_COMMIT, /* The hub's own three keep their first value through redirects. */
    HTTP_X_LINKED_ETAG,
    HTTP_X_LINKED_SIZE,
    HTTP_ETAG, /* The rest belong to the last reply. */
    HTTP_CONTENT_LENGTH,
    HTTP_CONTENT_RANGE,
    HTTP_LOCATION,
    HTTP_X_ERROR_CODE,
    HTTP_RETRY_AFTER,
    HTTP_RATE_LIMIT,
    HTTP_DATE,
    HTTP_HEADER_COUNT,
} http_header_name;

typedef struct {
    const char *path;    /* below the endpoint, not yet escaped */
    const char *subject; /* the file's name in messages */

    /* Takes the body; NULL asks for headers only. The offset steps back if a transfer restarts. */
    utter_status (*receive)(void *user, uint64_t offset, const char *bytes, size_t size);
    /* Called while waiting, at least once a second; a failure ends the request. */
    utter_status (*waiting)(void *user);
    void *user;
    bool impatient; /* as in hub_options */

    uint64_t size; /* of the whole body, which can then be resumed; 0 if unknown */
    uint64_t from; /* bytes that the caller already has */
    bool resumed;  /* set if a reply began past the first byte */
} http_request;

/* The first call initialises curl. */
utter_status http_open(http_client **out);

/* Accepts NULL. */
void http_close(http_client *client);

utter_status http_perform(http_client *client, http_request *request);

/* NULL if the last request's reply lacked the header. */
const char *http_header(const http_client *client, http_header_name name);

/* Whether the last reply said that the file is missing, and not its repository or revision. */
bool http_lacks_file(const http_client *client);

/* Calls the options' progress function. Fails if that function, or the cancel flag, asks to
 * stop. */
utter_status http_report(const hub_options *options, const char *subject, const char *file,
                         uint64_t done, uint64_t total);

#endif
