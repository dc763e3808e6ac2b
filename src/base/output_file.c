#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40, AT_THE_END = -1 };

struct output_file {
    int fd;
    bool is_stream;
    char name[PATH_MAX];       /* for messages */
    char folder[PATH_MAX];     /* absolute, since the working folder may change */
    char target[PATH_MAX];     /* the final name, past any links */
    char temporary[PATH_MAX];  /* empty while the file has no name */
    output_file *next, **link; /* in `unfinished`, while it has a temporary name */
};

/* ---- Temporary names, which a signal's handler may remove ------------------------------------ */

static output_file *unfinished;
static bool is_ending;
static atomic_flag unfinished_lock = ATOMIC_FLAG_INIT;

/* Locks the list with signals blocked, so that a handler never waits for the thread that it
 * interrupted. */
static sigset_t lock_unfinished(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (atomic_flag_test_and_set(&unfinished_lock))
        sched_yield();
    return before;
}

static void unlock_unfinished(sigset_t before)
{
    atomic_flag_clear(&unfinished_lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void forget_temporary_name(output_file *file)
{
    const sigset_t before = lock_unfinished();
    if ((*file->link = file->next)) file->next->link = file->link;
    unlock_unfinished(before);
    file->temporary[0] = '\0';
}

void utter_remove_unfinished_files(void)
{
    const sigset_t before = lock_unfinished();
    is_ending = true;
    for (const output_file *file = unfinished; file; file = file->next)
        unlink(file->temporary);
    unlock_unfinished(before);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static const char *explain(int error)
{
    switch (error) {
    case ENOSPC:
    case EDQUOT: return "the disk is full; free some space or write somewhere else";
    case EFBIG: return "the file is larger than the system allows; raise the limit or write less";
    case EPIPE: return "the pipe was closed; check the program that reads it";
    case ENOENT:
    case ENOTDIR: return "its folder does not exist; create the folder first";
    case EISDIR: return "it is a folder; give a file name";
    case EACCES:
    case EPERM:
    case EROFS: return "writing there is not permitted; write somewhere else";
    default: return strerror(error);
    }
}

utter_status output_failure(const char *name, int error)
{
    error_set("cannot write %s: %s", name, explain(error));
    return UTTER_EIO;
}

/* The static functions below return 0 or an errno value. */

/* Puts `name` after the first `keep` bytes of `path`. */
static int extend_path(char path[PATH_MAX], size_t keep, const char *name)
{
    const size_t size = strlen(name) + 1;
    if (keep + size > PATH_MAX) return ENAMETOOLONG;
    memcpy(path + keep, name, size);
    return 0;
}

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

/* The descriptor that a path such as /dev/fd/1 stands for, or -1. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) != 0) continue;
        char *end;
        const long fd = strtol(path + length, &end, 10);
        if (end > path + length && !*end && fd >= 0 && fd <= INT_MAX) return (int)fd;
    }
    return -1;
}

/* Unlike realpath(), this reaches a file that does not exist yet, and stops at a descriptor. */
static int follow_links(char path[PATH_MAX])
{
    for (int i = 0; i < MOST_LINKS; i++) {
        if (descriptor_named(path) >= 0) return 0;
        char next[PATH_MAX];
        const ssize_t length = readlink(path, next, sizeof next - 1);
        if (length <= 0) return 0;
        next[length] = '\0';
        const int error = extend_path(path, next[0] == '/' ? 0 : folder_length(path), next);
        if (error) return error;
    }
    return ELOOP;
}

/* Sets the folder, and makes the target absolute. */
static int locate(output_file *file)
{
    const size_t length = folder_length(file->target);
    char folder[PATH_MAX + 1], name[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", (int)length, file->target);
    if (!realpath(folder, file->folder)) return errno;

    snprintf(name, sizeof name, "/%s", file->target + length);
    memcpy(file->target, file->folder, PATH_MAX);
    return extend_path(file->target, strlen(file->folder), name);
}

/* Links an unnamed file under a free temporary name, or creates a file there if none is open. */
static int make_temporary_name(output_file *file)
{
    static atomic_uint serial;
    char self[32], name[64], path[PATH_MAX];
    snprintf(self, sizeof self, "/proc/self/fd/%d", file->fd);
    memcpy(path, file->folder, PATH_MAX);
    int result;
    do {
        snprintf(name, sizeof name, "/.utter-%ld-%u.part", (long)getpid(), serial++);
        if (extend_path(path, strlen(file->folder), name)) return ENAMETOOLONG;
        if (file->fd >= 0)
            result = linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
        else
            result = file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (result < 0 && errno == EEXIST);
    if (result < 0) return errno;
    memcpy(file->temporary, path, PATH_MAX);
    return 0;
}

static int take_temporary_name(output_file *file)
{
    const sigset_t before = lock_unfinished();
    const int error = is_ending ? ECANCELED : make_temporary_name(file);
    if (!error) {
        if ((file->next = unfinished)) unfinished->link = &file->next;
        *(file->link = &unfinished) = file;
    }
    unlock_unfinished(before);
    return error;
}

bool output_file_is_abandoned(const char *name)
{
    if (fnmatch(".utter-[1-9]*-*.part", name, 0) != 0) return false;
    return kill((pid_t)strtol(name + strlen(".utter-"), NULL, 10), 0) != 0 && errno == ESRCH;
}

static int create(output_file *file)
{
    const int error = locate(file);
    if (error) return error;
#ifdef O_TMPFILE
    if (access("/proc/self/fd", X_OK) == 0) /* Without /proc, the file could never be named. */
        file->fd = open(file->folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
#endif
    return file->fd >= 0 ? 0 : take_temporary_name(file);
}

static int create_replacement(output_file *file, mode_t mode)
{
    if (access(file->target, W_OK) != 0) return errno;
    const int error = create(file);
    if (!error) (void)fchmod(file->fd, mode & 0777); /* FAT has no permissions to keep. */
    return error;
}

static int use_stream(output_file *file, int fd)
{
    file->fd = fd;
    file->is_stream = true;
    return fd < 0 ? errno : 0;
}

static int open_path(output_file *file, const char *path)
{
    int error = extend_path(file->target, 0, path);
    if (!error) error = follow_links(file->target);
    if (error) return error;

    const int fd = descriptor_named(file->target);
    if (fd == STDOUT_FILENO) snprintf(file->name, sizeof file->name, "the standard output");
    if (fd >= 0) return use_stream(file, fcntl(fd, F_DUPFD_CLOEXEC, 0));

    struct stat existing;
    if (stat(path, &existing) != 0) return errno == ENOENT ? create(file) : errno;
    if (S_ISREG(existing.st_mode)) return create_replacement(file, existing.st_mode);
    return use_stream(file, open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC));
}

utter_status output_file_open(const char *path, output_file **out)
{
    *out = NULL;
    if (!*path) return fail(UTTER_EINVAL, "the output's name is empty; give a file name");
    output_file *file = calloc(1, sizeof *file);
    if (!file) return fail_memory();
    file->fd = -1;
    snprintf(file->name, sizeof file->name, "%s", path);

    const int error = open_path(file, path);
    if (error) {
        output_file_free(file);
        return output_failure(path, error);
    }
    *out = file;
    return UTTER_OK;
}

bool output_file_is_stream(const output_file *file)
{
    return file->is_stream;
}

const char *output_file_path_to_try(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISFIFO(info.st_mode) ? "/dev/null" : path;
}

int output_file_resolve(const char *path, char target[PATH_MAX])
{
    if (extend_path(target, 0, path) || follow_links(target)) *target = '\0';
    return descriptor_named(target);
}

/* ---- Writing --------------------------------------------------------------------------------- */

static int write_all(int fd, off_t offset, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = offset == AT_THE_END
                                  ? write(fd, bytes + done, size - done)
                                  : pwrite(fd, bytes + done, size - done, offset + (off_t)done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) /* An inherited descriptor may be non-blocking. */
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static void discard_signal(int number)
{
    sigset_t set;
    if (sigpending(&set) != 0 || !sigismember(&set, number)) return;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigwait(&set, &number);
}

/* Handlers belong to the host program, so the signals are held in this thread instead. */
static utter_status write_without_signals(output_file *file, off_t offset, const void *bytes,
                                          size_t size)
{
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    const int error = write_all(file->fd, offset, bytes, size);
    if (error == EPIPE) discard_signal(SIGPIPE);
    if (error == EFBIG) discard_signal(SIGXFSZ);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? output_failure(file->name, error) : UTTER_OK;
}

utter_status output_file_append(output_file *file, const void *bytes, size_t size)
{
    return write_without_signals(file, AT_THE_END, bytes, size);
}

utter_status output_file_rewrite(output_file *file, uint64_t offset, const void *bytes, size_t size)
{
    return write_without_signals(file, (off_t)offset, bytes, size);
}

int output_file_descriptor(const output_file *file)
{
    return file->fd;
}

utter_status output_file_make_room(output_file *file, uint64_t size, size_t gap)
{
    char block[1 << 16];
    while (size > 0) {
        const size_t part = (size_t)MIN(size, sizeof block);
        size -= part;
        const ssize_t got = pread(file->fd, block, part, (off_t)size);
        if (got != (ssize_t)part) return output_failure(file->name, got < 0 ? errno : EIO);
        TRY(output_file_rewrite(file, size + gap, block, part));
    }
    return UTTER_OK;
}

static int give_final_name(output_file *file)
{
    /* Some file systems report a full disk only here, and a crash must not leave a named stub. */
    if (fsync(file->fd) != 0 && errno != EINVAL) return errno;
    const int error = file->temporary[0] ? 0 : take_temporary_name(file);
    if (error) return error;
    if (rename(file->temporary, file->target) != 0) return errno;
    forget_temporary_name(file);
    return 0;
}

utter_status output_file_commit(output_file *file)
{
    const int error = file->is_stream ? 0 : give_final_name(file);
    if (error) return output_failure(file->name, error);
    close(file->fd);
    file->fd = -1;
    return UTTER_OK;
}

void output_file_free(output_file *file)
{
    if (!file) return;
    if (file->fd >= 0) close(file->fd);
    if (file->temporary[0]) {
        unlink(file->temporary);
        forget_temporary_name(file);
    }
    free(file);
}

utter_status output_file_sink(void *file, const void *bytes, size_t size)
{
    return output_file_append(file, bytes, size);
}
