/* Files from the Hugging Face hub, kept in the cache that the hub's own client uses. */
#ifndef UTTER_HUB_HUB_H
#define UTTER_HUB_HUB_H

#include <stdatomic.h>

#include "base/buffer.h"

typedef struct {
    utter_progress_fn progress; /* may be NULL */
    void *user;
    bool refresh;              /* Ask the hub for the newest version even if one is cached. */
    bool cache_only;           /* As in offline mode. */
    bool impatient;            /* Fail where the hub asks for a wait. */
    const atomic_bool *cancel; /* may be NULL */
    const char *commit;        /* The file must be of this revision. NULL takes main's. */
} hub_options;

/* Room for the longest valid name of each kind, with its zero byte. */
enum { HUB_REPO_BYTES = 194, HUB_FILE_BYTES = 513, HUB_COMMIT_BYTES = 41 };

/* Whether the text has the form "owner/repo". */
bool hub_is_repo_name(const char *text);

/* Whether a failure means only that the hub could not be asked, so that cached files must do. */
bool hub_is_unreachable(utter_status status);

/* The local path of a file on a repository's main branch, for the caller to free. A cached file
 * needs no network, and offline mode overrides `refresh`. `options` may be NULL. On failure *path
 * is NULL. Threads and processes may call this at once. */
utter_status hub_fetch(const char *repo, const char *file, const hub_options *options, char **path);

/* hub_fetch() for a file that a repository may lack. Then *path is NULL, and the cache keeps that
 * answer, so the next call needs no network. */
utter_status hub_fetch_optional(const char *repo, const char *file, const hub_options *options,
                                char **path);

/* Fails as hub_fetch() would if the file is neither cached nor to be had. Downloads nothing. */
utter_status hub_probe(const char *repo, const char *file, const hub_options *options);

/* The revision of a file, from the path that hub_fetch() gave for it. */
void hub_commit_of(const char *file, const char *path, char commit[HUB_COMMIT_BYTES]);

typedef enum { HUB_HASH_UNKNOWN, HUB_INTACT, HUB_DAMAGED } hub_integrity;

/* Hashes a file that lies in a cache, whose blobs are named by the hub's hashes. Needs no network.
 * The hash of any other file is unknown, as are all in a build without UTTER_HUB. */
utter_status hub_verify(const char *path, hub_integrity *integrity);

/* Appends the repository's file names to `names`, sorted, each ended by a zero byte. */
utter_status hub_list(const char *repo, const hub_options *options, buffer *names);

/* hub_list() for the files that hub_fetch() finds in the cache; there may be none. */
utter_status hub_list_cached(const char *repo, buffer *names);

#endif
