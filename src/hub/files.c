#include "hub/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

utter_status path_printf(char path[PATH_MAX], const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(path, PATH_MAX, format, args);
    va_end(args);
    if (length >= 0 && length < PATH_MAX) return UTTER_OK;
    return fail(UTTER_ELIMIT,
                "a path in the cache is over %d bytes long; set HF_HUB_CACHE to a shorter one",
                PATH_MAX - 1);
}

utter_status fail_cache_write(const char *path)
{
    const int error = errno;
    if (error == ENOMEM) return fail_memory();
    const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    return fail(UTTER_EIO, "cannot write %s: %s; %s", path, strerror(error),
                full ? "free some space, or set HF_HUB_CACHE to a folder on a larger disk"
                     : "set HF_HUB_CACHE to a folder that you can write to");
}

utter_status make_parent_folders(const char *path)
{
    char folder[PATH_MAX];
    TRY(path_printf(folder, "%s", path));
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(folder, 0777) != 0 && errno != EEXIST) return fail_cache_write(folder);
        *slash = '/';
    }
    return UTTER_OK;
}

bool write_all_at(int fd, uint64_t offset, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = pwrite(fd, bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

void read_short_file(const char *path, char *text, size_t capacity)
{
    text[0] = '\0';
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    const ssize_t size = read(fd, text, capacity - 1);
    if (size > 0) text[size] = '\0';
    close(fd);
}

int64_t file_size(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) ? info.st_size : -1;
}

/* Lists the file at `path`, or the files below that folder. Names leave out the first `root` bytes
 * of their paths. */
static utter_status list_below(buffer *path, size_t root, buffer *names)
{
    struct stat info;
    const size_t length = path->size;
    if (file_size(path->data) >= 0)
        return buffer_append(names, path->data + root, length - root + 1);
    if (lstat(path->data, &info) != 0 || !S_ISDIR(info.st_mode)) return UTTER_OK;

    DIR *folder = opendir(path->data);
    if (!folder) return errno == ENOMEM ? fail_memory() : UTTER_OK;
    utter_status status = UTTER_OK;
    for (const struct dirent *entry; status == UTTER_OK && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        buffer_set_size(path, length);
        status = buffer_printf(path, "%s%s", length > root ? "/" : "", entry->d_name);
        if (status == UTTER_OK) status = list_below(path, root, names);
    }
    closedir(folder);
    return status;
}

utter_status list_files(const char *folder, buffer *names)
{
    buffer path = { 0 };
    TRY(buffer_printf(&path, "%s/", folder));
    const utter_status status = list_below(&path, path.size, names);
    buffer_free(&path);
    return status;
}
