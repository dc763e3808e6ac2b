/* A small Hugging Face hub on 127.0.0.1, served by a thread, one request at a time. */
#ifndef UTTER_TESTS_MOCK_HUB_H
#define UTTER_TESTS_MOCK_HUB_H

#include "base/common.h"

typedef struct mock_hub mock_hub;

#define MOCK_HUB_COMMIT "1111111111111111111111111111111111111111"

/* All zero is a plain mirror with no faults. Strings must last while they are in use. */
typedef struct {
    const char *commit;      /* of main, in place of MOCK_HUB_COMMIT */
    const char *token;       /* Requests without it get 401. */
    const char *stale_token; /* Requests with it get 401. */
    const char *location;    /* Every request is redirected here. */
    const char *etag, *size; /* in place of the true headers */
    const char *listing;     /* in place of the true JSON */

    int refusals; /* The next so many requests get `status`. */
    int status;
    const char *error_code;
    const char *headers;      /* of those refusals, each with its CR and LF */
    const char *refused_path; /* If not NULL, only requests whose path holds this are refused. */

    size_t break_after;
    int breaks;  /* The next so many bodies end after `break_after` bytes. */
    bool stalls; /* They fall silent in place of closing. */

    bool redirects; /* As the real hub: small files stay, large go to an HTTPS store. */
    bool silent;    /* No request is answered. */
    bool ignores_range, misplaces_range, refuses_range;
    bool omits_length; /* from files, whose end is then the end of the connection */
    bool corrupts;     /* One bit of each body's last byte is wrong. */
    uint8_t expired;   /* The next so many addresses in the store always get 403. */
} mock_hub_behaviour;

typedef struct {
    int requests;
    int bodies;     /* of files and lists, whole or not */
    uint64_t bytes; /* in those */
    int tokens;     /* requests that carried one */
    int store_requests, store_tokens;
} mock_hub_counts;

/* Also points HF_ENDPOINT at the mock and HF_HOME at a new scratch folder, trusts the store's
 * certificate, and clears the client's other variables. Child processes inherit all that. */
mock_hub *mock_hub_start(void);
void mock_hub_stop(mock_hub *hub);

/* Adds or replaces a file, copying the bytes. A large file has a SHA-256 for its etag, and a small
 * one git's SHA-1. Returns the etag, which lasts until the mock stops. Once main is at another
 * commit, MOCK_HUB_COMMIT has each file's first version. */
const char *mock_hub_add(mock_hub *hub, const char *repo, const char *file, const void *bytes,
                         size_t size, bool large);

/* Adds files of a folder as large ones. The list ends with NULL. */
void mock_hub_publish(mock_hub *hub, const char *repo, const char *folder,
                      const char *const *files);

/* Both wait for the request in hand to end. The first also zeroes the counts. */
void mock_hub_behave(mock_hub *hub, mock_hub_behaviour behaviour);
mock_hub_counts mock_hub_count(mock_hub *hub);

/* Points HF_ENDPOINT at a port that refuses connections, as if there were no network. */
void mock_hub_unplug(mock_hub *hub);

/* Points HF_ENDPOINT at the program nghttpx, which serves the mock by HTTP/2 over TLS until the
 * mock stops. False if that program is not on the PATH. */
bool mock_hub_use_http2(mock_hub *hub);

/* Clears every variable that the hub's client reads, except HOME. */
void mock_hub_clear_environment(void);

#endif
