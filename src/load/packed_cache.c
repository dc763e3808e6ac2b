/* The file has one header, and then a header and the bytes of each piece. The file's name is a hash
 * of the model's paths, and its first label a hash of their sizes and times.
 *
 * Pieces are copied into the back end's memory and checked against a checksum. A mapping would
 * start sooner, but would let a later write to the file change answers, or end the process. */
#include "load/packed_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "backends/devices.h"
#include "base/hash.h"
#include "hub/environment.h"
#include "load/file_identity.h"
#include "nn/precision.h"

/* A thread sums a chunk while its cache holds it. The file is written in spans of a huge page. */
enum { CHUNK = 256 << 10, SPAN = 2 << 20 };
enum { DAY_SECONDS = 24 * 3600 };

typedef struct {
    uint64_t label, bytes, checksum;
    char padding[CACHE_LINE - 3 * sizeof(uint64_t)];
} header;

/* ---- Which file ------------------------------------------------------------------------------ */

static bool choose_path(packed_cache *c, const model_files *files, const utter_model_options *o,
                        const char *device)
{
    char folder[PATH_MAX];
    if (own_cache_folder(folder) != UTTER_OK || !*folder) return false;
    file_identity id = { HASH_START, HASH_START };
    hash_number(&id.place, o->precision);
    hash_number(&id.place, o->flags);
    hash_number(&id.place, files->steps);
    if (o->precision == UTTER_PRECISION_AUTO && forced_mix()) hash_text(&id.place, forced_mix());
    hash_text(&id.place, device_variant(device));
    const bool known = identity_mix_model(&id, files) == UTTER_OK;
    c->label = id.contents;
    return known && path_printf(c->path, "%s/%s-%016" PRIx64 ".packed", folder, files->family->name,
                                id.place) == UTTER_OK;
}

/* A model that has moved, or has a new version on the hub, leaves its file behind. */
static void remove_unused(const char *own_path)
{
    enum { KEPT_SECONDS = 30 * DAY_SECONDS };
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

/* A piece's checksum is the sum of its chunks', each of which depends on its place in the piece. */
static uint64_t chunk_checksum(const packed_cache *c, const char *piece, size_t at, size_t bytes)
{
    return checksum(c->label + at, piece + at, MIN(CHUNK, bytes - at));
}

typedef struct {
    const packed_cache *cache;
    cursor stored;
    char *data;
    _Atomic uint64_t checksum;
} copying;

static utter_status copy_chunk(void *context, int chunk, int thread)
{
    (void)thread;
    copying *c = context;
    const size_t at = (size_t)chunk * CHUNK, bytes = c->stored.left;
    TRY(cursor_read(cursor_slice(c->stored, at, MIN(CHUNK, bytes - at)), c->data + at));
    c->checksum += chunk_checksum(c->cache, c->data, at, bytes);
    return UTTER_OK;
}

static bool take(packed_cache *c, uint64_t label, void *data, size_t bytes, thread_team *team)
{
    header found = { 0 };
    const cursor first = cursor_take(&c->unread, sizeof found);
    copying copy = { c, cursor_take(&c->unread, bytes), .data = data };
    cursor_take(&c->unread, -bytes % CACHE_LINE);
    return !c->unread.fault && cursor_read(first, &found) == UTTER_OK && found.label == label &&
           found.bytes == bytes &&
           parallel_try(team, (int)DIV_UP(bytes, CHUNK), copy_chunk, &copy) == UTTER_OK &&
           copy.checksum == found.checksum;
}

static bool holds(const packed_cache *c, uint64_t label)
{
    return c->holds_weights || label & STORED_VERDICT;
}

static void stop_reading(packed_cache *c)
{
    checked_file_close(c->kept);
    c->kept = NULL;
}

/* A file that fails part of the way is removed, so that the next start writes a new one. */
static bool read_piece(weight_store *store, uint64_t label, void *data, size_t bytes,
                       thread_team *team)
{
    packed_cache *c = (packed_cache *)store;
    if (!c->kept || !holds(c, label)) return false;
    if (take(c, label, data, bytes, team)) return true;
    memset(data, 0, bytes);
    unlink(c->path);
    stop_reading(c);
    c->was_damaged = true;
    return false;
}

static void stop_writing(packed_cache *c)
{
    buffer_free(&c->span);
    output_file_free(c->fresh);
    c->fresh = NULL;
}

static utter_status put(packed_cache *c, const char *bytes, size_t size)
{
    for (size_t part; size; bytes += part, size -= part) {
        part = MIN(size, SPAN - c->span.size);
        TRY(buffer_append(&c->span, bytes, part));
        if (c->span.size < SPAN) break;
        TRY(output_file_append(c->fresh, c->span.data, SPAN));
        buffer_set_size(&c->span, 0);
    }
    return UTTER_OK;
}

static void write_piece(packed_cache *c, uint64_t label, const void *data, size_t bytes)
{
    static const char zeros[CACHE_LINE];
    header first = { .label = label, .bytes = bytes };
    for (size_t at = 0; at < bytes; at += CHUNK)
        first.checksum += chunk_checksum(c, data, at, bytes);
    if (put(c, (const char *)&first, sizeof first) != UTTER_OK || put(c, data, bytes) != UTTER_OK ||
        put(c, zeros, -bytes % CACHE_LINE) != UTTER_OK)
        stop_writing(c);
}

/* The model's output needs room too, so weights leave 1 GB free, or a tenth of a small disk. Some
 * file systems report no size. */
static bool has_room(const packed_cache *c, size_t bytes)
{
    struct statvfs disk;
    if (fstatvfs(output_file_descriptor(c->fresh), &disk) != 0 || !disk.f_blocks) return true;
    const double block = (double)disk.f_frsize;
    const double reserve = MIN(1e9, block * (double)disk.f_blocks / 10);
    return block * (double)disk.f_bavail >= reserve + (double)(c->span.size + bytes);
}

static void keep(weight_store *store, uint64_t label, const void *data, size_t bytes)
{
    packed_cache *c = (packed_cache *)store;
    if (c->fresh && c->holds_weights && !has_room(c, bytes)) stop_writing(c);
    if (c->fresh && holds(c, label)) write_piece(c, label, data, bytes);
}

/* Other processes take a new mtime for a change to the file, so the mtime is renewed only once a
 * day. */
static void mark_as_used(const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0 && info.st_mtime < time(NULL) - DAY_SECONDS)
        utimensat(AT_FDCWD, path, NULL, 0);
}

static weight_store *open_late(const weight_store *store, const char *network, const char *path);
static void close_late(weight_store *store, utter_status status);

static weight_store *start(packed_cache *c)
{
    c->store = (weight_store){ read_piece, keep, open_late, close_late };
    mark_as_used(c->path);
    if (checked_file_open(c->path, &c->kept) == UTTER_OK) {
        c->unread = cursor_of_file(c->kept);
        c->was_read = take(c, c->label, NULL, 0, NULL);
        if (c->was_read) return &c->store;
        stop_reading(c);
    }
    remove_unused(c->path);
    if (make_parent_folders(c->path) == UTTER_OK &&
        output_file_open(c->path, &c->fresh) == UTTER_OK)
        write_piece(c, c->label, "", 0);
    return &c->store;
}

static void finish(packed_cache *c, utter_status status)
{
    if (c->fresh && status == UTTER_OK &&
        output_file_append(c->fresh, c->span.data, c->span.size) == UTTER_OK)
        output_file_commit(c->fresh);
    stop_writing(c);
    stop_reading(c);
}

/* The model's label is part of the network's, since the network's probe may run the model. */
static weight_store *open_late(const weight_store *store, const char *network, const char *path)
{
    const packed_cache *model = (const packed_cache *)store;
    file_identity id = { HASH_START, model->label };
    identity_mix_file(&id, path);
    hash_text(&id.place, model->path);
    hash_text(&id.place, network);

    packed_cache *c = calloc(1, sizeof *c);
    if (!c) return NULL;
    c->label = id.contents;
    c->holds_weights = model->holds_weights;
    const int stem = (int)(strrchr(model->path, '-') - model->path);
    if (path_printf(c->path, "%.*s-part-%016" PRIx64 ".packed", stem, model->path, id.place) ==
        UTTER_OK)
        return start(c);
    free(c);
    return NULL;
}

static void close_late(weight_store *store, utter_status status)
{
    finish((packed_cache *)store, status);
    free(store);
}

weight_store *packed_cache_open(packed_cache *c, const model_files *files,
                                const utter_model_options *o, const char *device)
{
    /* At `auto` a text model may round its file's blocks anew, which is slower than copying them.
     */
    const bool is_measured = o->precision == UTTER_PRECISION_AUTO;
    c->holds_weights |= files->family->is_large || (files->family->text && is_measured);
    if (!(c->holds_weights || is_measured) || o->flags & UTTER_TOKENIZER_ONLY) return NULL;
    return choose_path(c, files, o, device) ? start(c) : NULL;
}

/* The label was made before the model opened its files, which may have changed since. */
static utter_status check_label(const packed_cache *c, const model_files *files)
{
    file_identity id = { HASH_START, HASH_START };
    TRY(identity_mix_model(&id, files));
    if (id.contents == c->label) return UTTER_OK;
    return fail(UTTER_EIO,
                "%s or a file beside it was changed while the model loaded; open the model again",
                files->paths[0]);
}

utter_status packed_cache_finish(packed_cache *c, const model_files *files, utter_status status)
{
    finish(c, status);
    return status == UTTER_OK && c->was_read ? check_label(c, files) : status;
}
