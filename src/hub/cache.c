#include "hub/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/machine.h"
#include "hub/environment.h"

/* ---- Valid names ----------------------------------------------------------------------------- */

enum { MAX_REPO_PART = HUB_REPO_BYTES / 2 - 1, MAX_PATH_PART = 255 };

static bool is_repo_part(const char *text, size_t length)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    return length > 0 && length <= MAX_REPO_PART && strspn(text, allowed) == length &&
           !strchr("-.", text[0]) && !strchr("-.", text[length - 1]);
}

/* The hub forbids "--", which stands for the slash in the cache. */
bool hub_is_repo_name(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash && is_repo_part(text, (size_t)(slash - text)) &&
           is_repo_part(slash + 1, strlen(slash + 1)) && !strstr(text, "--") &&
           !strstr(text, "..") && !string_ends_with(text, ".git");
}

bool hub_is_file_name(const char *text)
{
    if (strlen(text) > HUB_MAX_FILE_NAME) return false;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < 0x20 || *c == 0x7F || *c == '\\') return false;

    for (const char *part = text;; part++) {
        const size_t length = strcspn(part, "/");
        const bool empty_or_dots = length <= 2 && strspn(part, ".") == length;
        if (empty_or_dots || length > MAX_PATH_PART) return false;
        part += length;
        if (!*part) return true;
    }
}

static bool is_hex(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits && !text[digits];
}

bool hub_is_commit(const char *text)
{
    return is_hex(text, SHA1_DIGITS);
}

bool hub_is_etag(const char *text)
{
    return is_hex(text, SHA1_DIGITS) || is_hex(text, SHA256_DIGITS);
}

/* ---- Paths ----------------------------------------------------------------------------------- */

utter_status hub_cache_locate(hub_cache *cache, const char *repo)
{
    const int owner = (int)strcspn(repo, "/");
    char name[PATH_MAX];
    TRY(path_printf(name, "models--%.*s--%s", owner, repo, repo + owner + 1));
    TRY(hub_cache_folder(cache->root));
    TRY(path_printf(cache->folder, "%s/%s", cache->root, name));
    return path_printf(cache->locks, "%s/.locks/%s", cache->root, name);
}

utter_status hub_cache_blob_path(const hub_cache *cache, const hub_file *file, char path[PATH_MAX])
{
    return path_printf(path, "%s/blobs/%s", cache->folder, file->etag);
}

static utter_status snapshot_path(const hub_cache *cache, const char *commit, const char *name,
                                  char path[PATH_MAX])
{
    return path_printf(path, "%s/snapshots/%s/%s", cache->folder, commit, name);
}

utter_status hub_cache_link_path(const hub_cache *cache, const hub_file *file, char path[PATH_MAX])
{
    return snapshot_path(cache, file->commit, file->name, path);
}

/* ---- Reading --------------------------------------------------------------------------------- */

static bool read_ref(const hub_cache *cache, const char *ref, char commit[SHA1_DIGITS + 1])
{
    char path[PATH_MAX];
    if (path_printf(path, "%s/refs/%s", cache->folder, ref) != UTTER_OK) return false;
    read_short_file(path, commit, SHA1_DIGITS + 1);
    return hub_is_commit(commit);
}

static bool ref_is(const hub_cache *cache, const char *ref, const char *commit)
{
    char found[SHA1_DIGITS + 1];
    return read_ref(cache, ref, found) && strcmp(found, commit) == 0;
}

bool hub_cache_main_is(const hub_cache *cache, const char *commit)
{
    return ref_is(cache, "main", commit);
}

/* A snapshot that no ref names is taken to be an earlier state of main. */
static bool is_on_main(const hub_cache *cache, const buffer *refs, const char *commit)
{
    if (hub_cache_main_is(cache, commit)) return true;
    for (const char *ref = NULL; (ref = next_name(refs, ref));)
        if (strcmp(ref, "main") != 0 && ref_is(cache, ref, commit)) return false;
    return true;
}

static utter_status list_main_snapshots(const hub_cache *cache, buffer *commits)
{
    char refs_path[PATH_MAX], snapshots_path[PATH_MAX];
    TRY(path_printf(refs_path, "%s/refs", cache->folder));
    TRY(path_printf(snapshots_path, "%s/snapshots", cache->folder));
    DIR *snapshots = opendir(snapshots_path);
    if (!snapshots) return errno == ENOMEM ? fail_memory() : UTTER_OK;

    buffer refs = { 0 };
    utter_status status = list_files(refs_path, &refs);
    for (const struct dirent *entry; status == UTTER_OK && (entry = readdir(snapshots));)
        if (hub_is_commit(entry->d_name) && is_on_main(cache, &refs, entry->d_name))
            status = buffer_append(commits, entry->d_name, SHA1_DIGITS + 1);
    buffer_free(&refs);
    closedir(snapshots);
    return status;
}

/* Whether a file exists, and when it was linked. */
static bool is_present(const char *path, struct timespec *linked)
{
    struct stat info;
    if (file_size(path) < 0 || lstat(path, &info) != 0) return false;
    *linked = file_mtime(&info);
    return true;
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static utter_status find_newest(const hub_cache *cache, const buffer *commits, const char *name,
                                char path[PATH_MAX])
{
    struct timespec newest = { 0 }, linked;
    for (const char *commit = NULL; (commit = next_name(commits, commit));) {
        char candidate[PATH_MAX];
        TRY(snapshot_path(cache, commit, name, candidate));
        if (is_present(candidate, &linked) && (!path[0] || is_later(linked, newest))) {
            memcpy(path, candidate, strlen(candidate) + 1);
            newest = linked;
        }
    }
    return UTTER_OK;
}

utter_status hub_cache_find(const hub_cache *cache, const char *commit, const char *name,
                            char path[PATH_MAX])
{
    char on_main[SHA1_DIGITS + 1];
    if (commit || read_ref(cache, "main", on_main)) {
        TRY(snapshot_path(cache, commit ? commit : on_main, name, path));
        if (file_size(path) >= 0) return UTTER_OK;
    }
    path[0] = '\0';
    if (commit) return UTTER_OK;
    buffer commits = { 0 };
    utter_status status = list_main_snapshots(cache, &commits);
    if (status == UTTER_OK) status = find_newest(cache, &commits, name, path);
    buffer_free(&commits);
    return status;
}

utter_status hub_cache_list(const hub_cache *cache, buffer *names)
{
    buffer commits = { 0 };
    utter_status status = list_main_snapshots(cache, &commits);
    for (const char *commit = NULL; status == UTTER_OK && (commit = next_name(&commits, commit));) {
        char folder[PATH_MAX];
        status = snapshot_path(cache, commit, "", folder);
        if (status == UTTER_OK) status = list_files(folder, names);
    }
    buffer_free(&commits);
    return status;
}

/* ---- Files that the hub lacks ---------------------------------------------------------------- */

static bool absence_path(const hub_cache *cache, const char *commit, const char *name,
                         char path[PATH_MAX])
{
    char on_main[SHA1_DIGITS + 1];
    return (commit || read_ref(cache, "main", on_main)) &&
           path_printf(path, "%s/.no_exist/%s/%s", cache->folder, commit ? commit : on_main,
                       name) == UTTER_OK;
}

bool hub_cache_is_absent(const hub_cache *cache, const char *commit, const char *name)
{
    char path[PATH_MAX];
    return absence_path(cache, commit, name, path) && file_size(path) >= 0;
}

void hub_cache_set_absent(const hub_cache *cache, const char *commit, const char *name)
{
    char path[PATH_MAX];
    if (!absence_path(cache, commit, name, path) || make_parent_folders(path) != UTTER_OK) return;
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0) close(fd);
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* Some versions of the hub's client delete a lock file as they release it. */
static bool still_has_name(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

utter_status hub_cache_try_lock(const hub_cache *cache, const hub_file *file, int *lock)
{
    *lock = -1;
    char path[PATH_MAX];
    TRY(path_printf(path, "%s/%s.lock", cache->locks, file->etag));
    TRY(make_parent_folders(path));
    const int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0) return fail_cache_write(path);

    fchmod(fd, 0664); /* For a cache that a group shares; only the file's owner succeeds. */
    const int error = flock(fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (!error && still_has_name(fd, path)) {
        *lock = fd;
        return UTTER_OK;
    }
    close(fd);
    if (!error || error == EWOULDBLOCK || error == EINTR) return UTTER_OK;
    return fail(UTTER_EIO, "cannot lock %s: %s; set HF_HUB_CACHE to a folder on a local disk", path,
                strerror(error));
}

void hub_cache_unlock(int lock)
{
    flock(lock, LOCK_UN); /* Closing is not enough if the program has forked. */
    close(lock);
}

/* Gives an unused path that the file's lock guards, outside the folders that readers scan. */
static utter_status prepare_temporary(const hub_cache *cache, const hub_file *file,
                                      char temporary[PATH_MAX])
{
    TRY(path_printf(temporary, "%s/blobs/%s.draft", cache->folder, file->etag));
    unlink(temporary);
    return make_parent_folders(temporary);
}

static utter_status rename_temporary(const char *temporary, const char *path)
{
    utter_status status = make_parent_folders(path);
    if (status == UTTER_OK && rename(temporary, path) != 0) status = fail_cache_write(path);
    if (status != UTTER_OK) unlink(temporary);
    return status;
}

void hub_cache_tag(const hub_cache *cache)
{
    static const char signature[] = "Signature: 8a477f597d28d172789f06886806bc55\n";
    char path[PATH_MAX];
    if (path_printf(path, "%s/CACHEDIR.TAG", cache->root) != UTTER_OK) return;
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return;
    if (!write_all_at(fd, 0, signature, strlen(signature))) unlink(path);
    close(fd);
}

utter_status hub_cache_link(const hub_cache *cache, const hub_file *file)
{
    char path[PATH_MAX], temporary[PATH_MAX], target[PATH_MAX];
    char up[3 * HUB_MAX_FILE_NAME] = "", *end = up;
    for (const char *c = file->name; *c; c++)
        if (*c == '/') end = stpcpy(end, "../");
    TRY(path_printf(target, "%s../../blobs/%s", up, file->etag));
    if (absence_path(cache, file->commit, file->name, path)) unlink(path); /* a mirror's answer */
    TRY(hub_cache_link_path(cache, file, path));
    TRY(prepare_temporary(cache, file, temporary));

    if (symlink(target, temporary) == 0) return rename_temporary(temporary, path);
    if (errno != EPERM && errno != ENOTSUP) return fail_cache_write(path);
    return fail(UTTER_EIO, "the disk of %s has no symbolic links; set HF_HUB_CACHE to another",
                cache->root);
}

utter_status hub_cache_set_main(const hub_cache *cache, const hub_file *file)
{
    if (hub_cache_main_is(cache, file->commit)) return UTTER_OK;
    char path[PATH_MAX], temporary[PATH_MAX];
    TRY(path_printf(path, "%s/refs/main", cache->folder));
    TRY(prepare_temporary(cache, file, temporary));
    const int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return fail_cache_write(path);

    const bool written = write_all_at(fd, 0, file->commit, SHA1_DIGITS) && fsync(fd) == 0;
    const utter_status status =
        written ? rename_temporary(temporary, path) : fail_cache_write(path);
    if (!written) unlink(temporary);
    close(fd);
    return status;
}
