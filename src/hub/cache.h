/* The cache that the hub's own client keeps. Nothing here uses the network.
 *
 *     models--OWNER--REPO/blobs/ETAG              the bytes, or a link to a store of them
 *                         blobs/ETAG.incomplete   a download so far
 *                         snapshots/COMMIT/FILE   a relative link to the blob
 *                         refs/main               the commit, with no line end
 *                         .no_exist/COMMIT/FILE   empty; the hub has no such file
 *     .locks/models--OWNER--REPO/ETAG.lock        flock() is held to write the blob or link it */
#ifndef UTTER_HUB_CACHE_H
#define UTTER_HUB_CACHE_H

#include "hub/files.h"
#include "hub/hub.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, HUB_MAX_FILE_NAME = HUB_FILE_BYTES - 1 };

/* Names become paths in the cache, so those in the hub's replies are checked. A file's name must be
 * a relative path that stays inside its snapshot. */
bool hub_is_file_name(const char *text);

bool hub_is_commit(const char *text);

/* The SHA-256 of a large file, or git's SHA-1 of a small one. */
bool hub_is_etag(const char *text);

/* One repository's place in the cache, which need not exist yet. */
typedef struct {
    char root[PATH_MAX], folder[PATH_MAX], locks[PATH_MAX];
} hub_cache;

/* One version of a file. */
typedef struct {
    const char *repo, *name;
    char commit[SHA1_DIGITS + 1], etag[SHA256_DIGITS + 1];
    uint64_t size;
} hub_file;

utter_status hub_cache_locate(hub_cache *cache, const char *repo);

/* The path of the file in the commit's snapshot; empty if the cache lacks it. A NULL commit takes
 * main's snapshot, or else the snapshot that got the file last, leaving out other branches and
 * tags. */
utter_status hub_cache_find(const hub_cache *cache, const char *commit, const char *name,
                            char path[PATH_MAX]);

/* Notes that a commit lacks a file. NULL is main's commit. A note that cannot be written only
 * costs a request later. */
void hub_cache_set_absent(const hub_cache *cache, const char *commit, const char *name);
bool hub_cache_is_absent(const hub_cache *cache, const char *commit, const char *name);

/* Appends the file names in main's snapshots, unsorted and with repeats. */
utter_status hub_cache_list(const hub_cache *cache, buffer *names);

utter_status hub_cache_blob_path(const hub_cache *cache, const hub_file *file, char path[PATH_MAX]);
utter_status hub_cache_link_path(const hub_cache *cache, const hub_file *file, char path[PATH_MAX]);
bool hub_cache_main_is(const hub_cache *cache, const char *commit);

/* Does not wait: *lock is -1 if another thread or process holds the lock. */
utter_status hub_cache_try_lock(const hub_cache *cache, const hub_file *file, int *lock);
void hub_cache_unlock(int lock);

/* Writes CACHEDIR.TAG, which tells backup programs to skip the cache. A failure is ignored. */
void hub_cache_tag(const hub_cache *cache);

/* These two need the file's lock. Readers see the old state or the new. */
utter_status hub_cache_link(const hub_cache *cache, const hub_file *file);
utter_status hub_cache_set_main(const hub_cache *cache, const hub_file *file);

#endif
