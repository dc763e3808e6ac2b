/* Files from the Hugging Face hub, kept in the cache that the hub's own client uses. */
#ifndef UTTER_HUB_HUB_H
#define UTTER_HUB_HUB_H

#include "base/buffer.h"

typedef struct {
    utter_progress_fn progress; /* may be NULL */
    void *user;
    bool refresh; /* Ask the hub for the newest version even if one is cached. */
} hub_options;

/* Whether the text has the form "owner/repo". */
bool hub_is_repo_name(const char *text);

/* The local path of a file on a repository's main branch, for the caller to free. A cached file
 * needs no network, and offline mode overrides `refresh`. `options` may be NULL. On failure *path
 * is NULL. Threads and processes may call this at once. */
utter_status hub_fetch(const char *repo, const char *file, const hub_options *options, char **path);

/* Appends the repository's file names to `names`, sorted, each ended by a zero byte. */
utter_status hub_list(const char *repo, buffer *names);

/* The same for the files that hub_fetch() finds in the cache; there may be none. */
utter_status hub_list_cached(const char *repo, buffer *names);

#endif
