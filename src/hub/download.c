/* Ask the hub what the file is now; take the lock of that version; fill ETAG.incomplete; check,
 * flush and rename it; link it into the commit's snapshot; point refs/main at the commit. */
#include "hub/download.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOCK_POLL_MS = 50, MAX_SIZE_DIGITS = 15 };

typedef struct {
    http_client *http;
    const hub_cache *cache;
    const hub_options *options;
    hub_file file;
    char subject[PATH_MAX], blob[PATH_MAX], partial[PATH_MAX];
    int fd; /* of the partial file */
    uint64_t done;
    bool reported;
} download;

static utter_status report(download *d, uint64_t done)
{
    d->reported = true;
    return http_report(d->options, d->subject, d->file.name, done, d->file.size);
}

/* Holds back the last byte, so that done == total means that the file is in place. */
static utter_status report_unfinished(void *user)
{
    download *d = user;
    return report(d, d->file.size ? MIN(d->done, d->file.size - 1) : 0);
}

/* ---- The file's commit, hash and size -------------------------------------------------------- */

static bool parse_commit(const char *text, hub_file *file)
{
    if (!text || !hub_is_commit(text)) return false;
    memcpy(file->commit, text, sizeof file->commit);
    return true;
}

/* An etag is quoted, and marked W/ by a proxy that compresses. */
static bool parse_etag(const char *text, hub_file *file)
{
    if (!text) return false;
    if (strncmp(text, "W/", 2) == 0) text += 2;
    if (*text == '"') text++;
    const size_t length = strcspn(text, "\"");
    if (length >= sizeof file->etag) return false;
    memcpy(file->etag, text, length);
    file->etag[length] = '\0';
    return hub_is_etag(file->etag);
}

static bool parse_size(const char *text, hub_file *file)
{
    const size_t digits = text ? strspn(text, "0123456789") : 0;
    if (digits == 0 || digits > MAX_SIZE_DIGITS || text[digits]) return false;
    file->size = strtoull(text, NULL, 10);
    return true;
}

static utter_status fail_description(const download *d, const char *part)
{
    return fail(UTTER_ENETWORK, "the hub gave no valid %s for %s; check HF_ENDPOINT and any proxy",
                part, d->subject);
}

static utter_status describe(download *d)
{
    char path[PATH_MAX];
    const char *commit = d->options->commit;
    TRY(path_printf(path, "%s/resolve/%s/%s", d->file.repo, commit ? commit : "main",
                    d->file.name));
    http_request request = { .path = path,
                             .subject = d->subject,
                             .waiting = report_unfinished,
                             .user = d,
                             .impatient = d->options->impatient };
    TRY(http_perform(d->http, &request));

    const char *etag = http_header(d->http, HTTP_X_LINKED_ETAG);
    const char *size = http_header(d->http, HTTP_X_LINKED_SIZE);
    if (!etag) etag = http_header(d->http, HTTP_ETAG);
    if (!size) size = http_header(d->http, HTTP_CONTENT_LENGTH);
    if (!parse_commit(http_header(d->http, HTTP_X_REPO_COMMIT), &d->file) ||
        (commit && strcmp(commit, d->file.commit) != 0))
        return fail_description(d, "commit");
    if (!parse_etag(etag, &d->file)) return fail_description(d, "hash");
    return parse_size(size, &d->file) ? UTTER_OK : fail_description(d, "size");
}

/* ---- Fetching the bytes ---------------------------------------------------------------------- */

static utter_status receive(void *user, uint64_t offset, const char *bytes, size_t size)
{
    download *d = user;
    if (!write_all_at(d->fd, offset, bytes, size)) return fail_cache_write(d->partial);
    d->done = offset + size;
    return report_unfinished(d);
}

/* Asks by commit, since main may move meanwhile. */
static utter_status fetch_rest(download *d, bool *resumed)
{
    char path[PATH_MAX];
    TRY(path_printf(path, "%s/resolve/%s/%s", d->file.repo, d->file.commit, d->file.name));
    http_request request = { .path = path,
                             .subject = d->subject,
                             .receive = receive,
                             .waiting = report_unfinished,
                             .user = d,
                             .impatient = d->options->impatient,
                             .size = d->file.size,
                             .from = d->done };
    TRY(report_unfinished(d));
    if (d->done < d->file.size) TRY(http_perform(d->http, &request));
    *resumed = request.from > 0 || request.resumed;
    return UTTER_OK;
}

static utter_status empty_partial(download *d)
{
    d->done = 0;
    return ftruncate(d->fd, 0) == 0 ? UTTER_OK : fail_cache_write(d->partial);
}

static utter_status fill_partial(download *d)
{
    d->done = (uint64_t)lseek(d->fd, 0, SEEK_END);
    if (d->done > d->file.size) TRY(empty_partial(d));

    bool resumed = true, intact = false;
    for (int round = 0; round < 2 && resumed; round++) { /* A resumed start may be damaged. */
        TRY(fetch_rest(d, &resumed));
        TRY(hub_check_hash(d->fd, &d->file, &intact));
        if (intact) return UTTER_OK;
        TRY(empty_partial(d));
    }
    return fail(UTTER_ENETWORK,
                "%s arrived damaged: its hash is wrong; try again, or check HF_ENDPOINT and any "
                "proxy",
                d->subject);
}

static utter_status fetch_blob(download *d)
{
    TRY(make_parent_folders(d->partial));
    d->fd = open(d->partial, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (d->fd < 0) return fail_cache_write(d->partial);

    utter_status status = fill_partial(d);
    if (status == UTTER_OK && (fsync(d->fd) != 0 || rename(d->partial, d->blob) != 0))
        status = fail_cache_write(d->blob);
    close(d->fd);
    if (file_size(d->partial) == 0) unlink(d->partial);
    return status;
}

/* ---- Storing the file in the cache ----------------------------------------------------------- */

/* While waiting, reports the progress of the download that holds the lock. */
static utter_status wait_for_lock(download *d, int *lock)
{
    for (;;) {
        TRY(hub_cache_try_lock(d->cache, &d->file, lock));
        if (*lock >= 0) return UTTER_OK;
        const int64_t size = file_size(d->partial);
        if (size >= 0) d->done = (uint64_t)size;
        TRY(report_unfinished(d));
        poll(NULL, 0, LOCK_POLL_MS);
    }
}

static bool is_whole(const download *d, const char *path)
{
    return file_size(path) == (int64_t)d->file.size;
}

static utter_status store_locked(download *d, const char *path)
{
    if (!is_whole(d, path)) {
        if (!is_whole(d, d->blob)) TRY(fetch_blob(d));
        TRY(hub_cache_link(d->cache, &d->file));
    }
    return d->options->commit ? UTTER_OK : hub_cache_set_main(d->cache, &d->file);
}

static utter_status store(download *d, const char *path)
{
    /* A cache that is up to date may be read-only. */
    if (is_whole(d, path) && hub_cache_main_is(d->cache, d->file.commit)) return UTTER_OK;

    int lock;
    TRY(hub_cache_blob_path(d->cache, &d->file, d->blob));
    TRY(path_printf(d->partial, "%s.incomplete", d->blob));
    TRY(wait_for_lock(d, &lock));
    hub_cache_tag(d->cache);
    const utter_status status = store_locked(d, path);
    hub_cache_unlock(lock);
    return status;
}

/* A mirror may not tell the commit. */
static void note_absence(const download *d)
{
    const char *told = http_header(d->http, HTTP_X_REPO_COMMIT);
    const bool is_valid = told && hub_is_commit(told);
    hub_cache_set_absent(d->cache, is_valid ? told : d->options->commit, d->file.name);
}

utter_status hub_download(http_client *http, const hub_cache *cache, const hub_request *request,
                          char path[PATH_MAX])
{
    download d = { http, cache, request->options,
                   .file = { .repo = request->repo, .name = request->name } };
    path[0] = '\0';
    TRY(path_printf(d.subject, "%s/%s", request->repo, request->name));
    const utter_status status = describe(&d);
    if (status == UTTER_ENOTFOUND && request->is_optional && http_lacks_file(http)) {
        note_absence(&d);
        return UTTER_OK;
    }
    if (status != UTTER_OK || request->is_probe) return status;
    TRY(hub_cache_link_path(cache, &d.file, path));
    TRY(store(&d, path));
    return d.reported ? report(&d, d.file.size) : UTTER_OK;
}
