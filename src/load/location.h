/* Where a model lies: on this machine, or in a repository of the hub. */
#ifndef UTTER_LOAD_LOCATION_H
#define UTTER_LOAD_LOCATION_H

#include "family/family.h"

/* Starts zeroed, apart from the first three fields. */
typedef struct {
    const hub_options *hub;
    bool config_is_enough; /* A checkpoint's weights are not wanted. */
    bool is_short_name;    /* A file or folder of that name is not meant. */

    char *repo;            /* NULL on this machine */
    char *main_file;       /* a path, or a name in the repository; it may not be there */
    const family *family;  /* NULL unless the name or the layout tells */
    const char *companion; /* a file to fetch with the main one, if it is there; may be NULL */
    buffer cached;         /* the names of the repository's files in the cache */
    bool listed, fetched;  /* The hub or its cache has given a list of files; a file. */
    char commit[HUB_COMMIT_BYTES]; /* of the main file, or else of another that was fetched */
} location;

/* `name` is tried as a file or folder, a short name, and "owner/repo" or "owner/repo/file" on the
 * hub. Nothing is downloaded. Call location_free() in any case. */
utter_status location_find(location *at, const char *name);
void location_free(location *at);

/* Whether a file can be had without the network. */
bool location_holds(const location *at, const char *file);

/* The path of a file on this machine, for the caller to free. A local one may not exist. */
utter_status location_fetch(location *at, const char *file, char **path);

/* The same for a file that may not be there. Then *path is NULL. */
utter_status location_fetch_optional(location *at, const char *file, char **path);

/* Rewords a failure to find the repository or the main file, in terms of the user's name. */
utter_status location_explain(const location *at, const char *name, utter_status status);

#endif
