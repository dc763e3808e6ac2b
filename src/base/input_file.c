#include "base/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/machine.h"

/* The limit keeps an endless pipe from filling the disk. */
enum { MOST_PIPED_GIB = 8, PIPE_BLOCK = 16384, CANCEL_CHECK_MS = 50 };

static utter_status fail_reading(const input_file *file)
{
    if (errno == ENOENT || errno == ENOTDIR)
        return fail(UTTER_ENOTFOUND, "%s does not exist; check the path", file->name);
    return fail(UTTER_EIO, "cannot read %s (%s); check the path and its permissions", file->name,
                strerror(errno));
}

utter_status input_file_no_room(const input_file *file)
{
    return fail(UTTER_EIO, "cannot keep a copy of %s in %s; set TMPDIR to a folder with free space",
                file->name, temporary_folder());
}

static utter_status copy_pipe(input_file *file, int from, output_file *to,
                              const atomic_bool *cancel)
{
    while (file->size <= (uint64_t)MOST_PIPED_GIB << 30) {
        if (cancel && *cancel) return fail(UTTER_ECANCELLED, "cancelled");
        if (poll(&(struct pollfd){ .fd = from, .events = POLLIN }, 1, CANCEL_CHECK_MS) <= 0)
            continue;
        char block[PIPE_BLOCK];
        const ssize_t count = read(from, block, sizeof block);
        if (count == 0) return UTTER_OK;
        if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (count < 0) return fail_reading(file);
        if (output_file_append(to, block, (size_t)count) != UTTER_OK)
            return input_file_no_room(file);
        file->size += (uint64_t)count;
    }
    return fail(UTTER_ELIMIT, "%s has sent more than %d GiB; save it as a file and name that",
                file->name, MOST_PIPED_GIB);
}

/* An output_file is used since its writes raise no signals. */
static utter_status open_temporary(input_file *file, output_file **writer)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/utter-XXXXXX", temporary_folder());
    file->fd = mkostemp(path, O_CLOEXEC);
    if (file->fd < 0) return input_file_no_room(file);
    unlink(path);

    snprintf(path, sizeof path, "/dev/fd/%d", file->fd);
    return output_file_open(path, writer);
}

static utter_status spool(input_file *file, int from, const atomic_bool *cancel)
{
    output_file *copy = NULL;
    TRY(open_temporary(file, &copy));
    const utter_status status = copy_pipe(file, from, copy, cancel);
    output_file_free(copy);
    return status;
}

static utter_status take_content(input_file *file, const atomic_bool *cancel)
{
    struct stat info;
    if (file->fd < 0 || fstat(file->fd, &info) != 0) return fail_reading(file);
    if (S_ISDIR(info.st_mode))
        return fail(UTTER_EFORMAT, "%s is a folder; name a file inside it", file->name);
    if (S_ISREG(info.st_mode) && lseek(file->fd, 0, SEEK_CUR) == 0) {
        file->size = (uint64_t)info.st_size;
        return UTTER_OK;
    }
    const int from = file->fd;
    const utter_status status = spool(file, from, cancel);
    close(from);
    return status;
}

static input_file *new_file(const char *name)
{
    const size_t name_size = strlen(name) + 1;
    input_file *file = calloc(1, sizeof *file + name_size);
    if (file) memcpy(file->name, name, name_size);
    return file;
}

utter_status input_file_temporary(const char *name, input_file **out, output_file **writer)
{
    *writer = NULL;
    *out = new_file(name);
    return *out ? open_temporary(*out, writer) : fail_memory();
}

utter_status input_file_open(const char *path, const atomic_bool *cancel, input_file **out)
{
    *out = NULL;
    if (!*path) return fail(UTTER_EINVAL, "the input's name is empty; give a file name");
    const bool is_standard = strcmp(path, "/dev/stdin") == 0;
    const char *name = is_standard ? "the standard input" : path;
    input_file *file = new_file(name);
    if (!file) return fail_memory();

    /* The standard input may be a socket, which no path opens. A FIFO must not wait here. */
    file->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    utter_status status = take_content(file, cancel);
    if (status == UTTER_OK && file->size == 0)
        status = fail(UTTER_EEMPTY, "%s is empty; check the program that wrote it", name);
    if (status == UTTER_OK)
        *out = file;
    else
        input_file_free(file);
    return status;
}

void input_file_free(input_file *file)
{
    if (file && file->fd >= 0) close(file->fd);
    free(file);
}

utter_status input_file_read(const input_file *file, uint64_t offset, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pread(file->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (count == 0) return input_file_cut_short(file);
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return fail_reading(file);
    }
    return UTTER_OK;
}

utter_status input_file_peek(const input_file *file, uint64_t offset, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    return input_file_read(file, offset, bytes, input_file_part(file, offset, size));
}

utter_status input_file_pour(const input_file *file, uint64_t offset, uint64_t size,
                             utter_status (*sink)(void *user, const void *bytes, size_t size),
                             void *user)
{
    char block[PIPE_BLOCK];
    for (uint64_t done = 0; done < size; done += sizeof block) {
        const size_t count = (size_t)MIN(size - done, sizeof block);
        TRY(input_file_read(file, offset + done, block, count));
        TRY(sink(user, block, count));
    }
    return UTTER_OK;
}
