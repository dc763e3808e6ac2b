/* The file is a heading for the whole, and then a heading and the bytes of each piece. Its name
 * stands for where the model's files are, and its first label for what they were. */
#include "api/packed_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "api/file_identity.h"
#include "base/hash.h"
#include "hub/environment.h"

typedef struct {
    uint64_t label, bytes;
    char padding[CACHE_LINE - 2 * sizeof(uint64_t)];
} heading;

/* ---- Which file ------------------------------------------------------------------------------ */

static bool choose_path(packed_cache *c, const model_files *files, utter_precision precision,
                        const char *device, uint64_t *label)
{
    file_identity id = { HASH_START, HASH_START, NULL };
    mix(&id.place, &precision, sizeof precision);
    mix_text(&id.place, strcmp(device, "cpu") == 0 ? utter_cpu_level() : device);
    const bool known = identity_mix_model(&id, files);
    *label = id.contents;

    char folder[PATH_MAX];
    return known && own_cache_folder(folder) == UTTER_OK && *folder &&
           path_printf(c->path, "%s/%s-%016" PRIx64 ".packed", folder, files->family->name,
                       id.place) == UTTER_OK;
}

/* A model that has moved, or has a new version on the hub, leaves its file behind. */
static void remove_unused(const char *own_path)
{
    enum { KEPT_SECONDS = 30 * 24 * 3600 };
    char *folder_path = path_beside(own_path, ".");
    DIR *folder = folder_path ? opendir(folder_path) : NULL;
    free(folder_path);
    if (!folder) return;
    struct stat info;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch("*-????????????????.packed", entry->d_name, 0) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &info, 0) == 0 &&
            info.st_mtime < time(NULL) - KEPT_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

/* ---- Reading and writing --------------------------------------------------------------------- */

static const void *take(packed_cache *c, uint64_t label, size_t bytes)
{
    const heading wanted = { label, bytes, { 0 } };
    const size_t size = sizeof wanted + ROUND_UP(bytes, CACHE_LINE);
    const uint8_t *at = c->unread.at;
    if (c->unread.left < size || memcmp(at, &wanted, sizeof wanted) != 0) return NULL;
    cursor_take(&c->unread, size);
    return at + sizeof wanted;
}

/* A file that fails part of the way is removed, so that the next start writes a new one. */
static const void *find(weight_store *store, uint64_t label, size_t bytes)
{
    packed_cache *c = (packed_cache *)store;
    if (!c->unread.at) return NULL;
    const void *data = take(c, label, bytes);
    if (!data) {
        unlink(c->path);
        c->unread = (cursor){ 0 };
    }
    return data;
}

/* Whole spans let the system keep the file in huge pages, from which weights stream faster. */
static utter_status put(packed_cache *c, const char *bytes, size_t size)
{
    for (size_t part; size; bytes += part, size -= part) {
        part = MIN(size, FAULT_SPAN - c->span.size);
        TRY(buffer_append(&c->span, bytes, part));
        if (c->span.size < FAULT_SPAN) break;
        TRY(output_file_append(c->fresh, c->span.data, FAULT_SPAN));
        buffer_set_size(&c->span, 0);
    }
    return UTTER_OK;
}

static void keep(weight_store *store, uint64_t label, const void *data, size_t bytes)
{
    static const char zeros[CACHE_LINE];
    packed_cache *c = (packed_cache *)store;
    const heading first = { label, bytes, { 0 } };
    if (c->fresh &&
        (put(c, (const char *)&first, sizeof first) != UTTER_OK ||
         put(c, data, bytes) != UTTER_OK || put(c, zeros, -bytes % CACHE_LINE) != UTTER_OK))
        packed_cache_finish(c, false);
}

weight_store *packed_cache_open(packed_cache *c, const model_files *files,
                                utter_precision precision, const char *device)
{
    uint64_t label;
    if (!choose_path(c, files, precision, device, &label)) return NULL;
    c->store = (weight_store){ find, keep };
    if (mapping_open(&c->kept, c->path) == UTTER_OK) {
#ifdef MADV_HUGEPAGE
        madvise(c->kept.bytes, c->kept.size, MADV_HUGEPAGE);
#endif
        c->unread = mapping_cursor(&c->kept);
        utimensat(AT_FDCWD, c->path, NULL, 0); /* It is in use. */
        if (take(c, label, 0)) return &c->store;
        packed_cache_close(c);
    }
    remove_unused(c->path);
    if (make_parent_folders(c->path) == UTTER_OK &&
        output_file_open(c->path, &c->fresh) == UTTER_OK)
        keep(&c->store, label, "", 0);
    return &c->store;
}

void packed_cache_finish(packed_cache *c, bool loaded)
{
    if (c->fresh && loaded && output_file_append(c->fresh, c->span.data, c->span.size) == UTTER_OK)
        output_file_commit(c->fresh);
    buffer_free(&c->span);
    output_file_free(c->fresh);
    c->fresh = NULL;
}

void packed_cache_close(packed_cache *c)
{
    mapping_close(&c->kept);
    c->kept = (mapping){ 0 };
    c->unread = (cursor){ 0 };
}
