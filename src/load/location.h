/* From what a user calls a model to its main file, on this machine or in a repository of the hub.
 *
 * A name is a file, a folder, a short name, or "owner/repo" with an optional "/file": the first
 * that exists. The main file of a folder or repository is the first of USUAL_FILES at its top, or
 * else the first of LAYOUTS, or else the first of USUAL_FILES and OTHER_FILES at any depth. Two
 * files that match one row are an error. The tables are in families.c. */
#ifndef UTTER_LOAD_LOCATION_H
#define UTTER_LOAD_LOCATION_H

#include "family/family.h"

/* Starts zeroed, apart from the first four fields. */
typedef struct {
    const char *name;
    const hub_options *hub;
    bool tokenizer_only; /* A checkpoint's weights are not wanted. */
    bool is_short_name;  /* A file or folder of that name is not meant. */

    char *repo;            /* NULL on this machine */
    char *main_file;       /* a path, or a name in the repository; the file may be missing */
    const family *family;  /* NULL unless the short name or the layout tells */
    const char *companion; /* the layout's; may be NULL */
    buffer cached;         /* the names of the repository's files in the cache */
    bool listed, fetched;  /* The hub has listed the repository; a file has been fetched. */
    char commit[HUB_COMMIT_BYTES]; /* of the main file, or else of the first file fetched */
} location;

/* Downloads nothing. A short name sets `family` even on failure. Call location_free() in any case.
 */
utter_status location_find(location *at);
void location_free(location *at);

/* Whether a file can be had without the network. */
bool location_holds(const location *at, const char *file);

/* Whether a small file, such as a config, is taken as missing without asking the hub. Small files
 * are fetched before the main file, so a cache that has only the main file has asked already. */
bool location_lacks(const location *at, const char *file);

/* Sets *path to a file's path on this machine, for the caller to free. A local path is not checked,
 * except by the second function, which leaves *path NULL for a missing file. */
utter_status location_fetch(location *at, const char *file, char **path);
utter_status location_fetch_optional(location *at, const char *file, char **path);

/* Fetches the main file, with its shards and its companion. */
utter_status location_fetch_main(location *at, char **path);

/* Fails as location_fetch_main() would, but downloads nothing. */
utter_status location_probe_main(const location *at);

#endif
