/* The system sets a file's mtime before it changes the data, so a read that is followed by the old
 * mtime and size gave old bytes. But `cp -p` and `rsync -t` can put the old mtime back. That leaves
 * only a new ctime, as chmod and mv do, and then a sample of the contents decides. */
#include "weights/checked_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/machine.h"

static utter_status fail_system(void)
{
    if (errno == ENOMEM) return fail_memory();
    if (errno == ENOENT || errno == ENOTDIR)
        return fail(UTTER_ENOTFOUND, "no such file; check the path");
    return fail(UTTER_EIO, "cannot read the file (%s); %s", strerror(errno),
                errno == EMFILE ? "raise the limit with ulimit -n"
                                : "check the path and its permissions");
}

static utter_status fail_changed(void)
{
    return fail(UTTER_EIO, "the file was changed while it was open; wait until it is whole, and "
                           "open the model again");
}

static int64_t nanoseconds(struct timespec t)
{
    return (int64_t)((uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec);
}

static utter_status read_range(const checked_file *file, size_t offset, char *bytes, size_t size)
{
    enum { MOST = 1 << 30 }; /* macOS refuses 2 GiB. */
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pread(file->fd, bytes + done, MIN(size - done, MOST), (off_t)(offset + done));
        if (count == 0) return fail_changed();
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return fail_system();
    }
    return UTTER_OK;
}

/* Sums all of a small file, and blocks of a large one. Blocks are enough, since training changes
 * every weight. */
static utter_status take_sample(const checked_file *file, uint64_t *sample)
{
    enum { BLOCKS = 64, BLOCK_BYTES = 1024 };
    const size_t step = MAX(DIV_UP(file->size, BLOCKS), BLOCK_BYTES);
    *sample = 0;
    for (size_t offset = 0; offset < file->size; offset += step) {
        char block[BLOCK_BYTES] = { 0 };
        TRY(read_range(file, offset, block, MIN(sizeof block, file->size - offset)));
        *sample = checksum(*sample, block, sizeof block);
    }
    return UTTER_OK;
}

static utter_status check_unchanged(checked_file *file)
{
    struct stat info;
    if (fstat(file->fd, &info) != 0) return fail_system();
    if ((size_t)info.st_size != file->size || nanoseconds(file_mtime(&info)) != file->mtime)
        return fail_changed();
    if (nanoseconds(file_ctime(&info)) == file->ctime) return UTTER_OK;

    uint64_t sample;
    TRY(take_sample(file, &sample));
    if (sample != file->sample) return fail_changed();
    file->ctime = nanoseconds(file_ctime(&info));
    return UTTER_OK;
}

static utter_status note_state(checked_file *file)
{
    struct stat info;
    if (file->fd < 0 || fstat(file->fd, &info) != 0) return fail_system();
    if (S_ISDIR(info.st_mode))
        return fail(UTTER_EFORMAT, "this is a folder; name the model file inside it");
    if (!S_ISREG(info.st_mode))
        return fail(UTTER_EFORMAT, "this is a pipe or device; save the model as a file");
    if (info.st_size == 0) return fail(UTTER_EFORMAT, "the file is empty; download it again");

    file->size = (size_t)info.st_size;
    file->mtime = nanoseconds(file_mtime(&info));
    file->ctime = nanoseconds(file_ctime(&info));
    TRY(take_sample(file, &file->sample));
    return check_unchanged(file);
}

utter_status checked_file_open(const char *path, checked_file **out)
{
    const size_t path_size = strlen(path) + 1;
    checked_file *file = *out = calloc(1, sizeof *file + path_size);
    if (!file) return fail_memory();
    memcpy(file->path, path, path_size);
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A FIFO would wait. */
    const utter_status status = note_state(file);
    if (status != UTTER_OK) checked_file_close(file), *out = NULL;
    return status;
}

void checked_file_close(checked_file *file)
{
    if (file && file->fd >= 0) close(file->fd);
    free(file);
}

utter_status checked_file_read(checked_file *file, size_t offset, void *bytes, size_t size)
{
    TRY(read_range(file, offset, bytes, size));
    return check_unchanged(file);
}

const uint8_t *checked_file_peek(checked_file *file, size_t offset, size_t size)
{
    if (offset < file->window_offset || offset + size > file->window_offset + file->window_size) {
        file->window_offset = offset;
        file->window_size = MIN(FILE_WINDOW, file->size - offset);
        if (file->failure.status == UTTER_OK)
            keep_failure(&file->failure,
                         checked_file_read(file, offset, file->window, file->window_size));
        if (file->failure.status != UTTER_OK) memset(file->window, 0, FILE_WINDOW);
    }
    return file->window + (offset - file->window_offset);
}
