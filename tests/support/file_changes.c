#include "support/file_changes.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

#define PATH(...) ((const char *)keep_until_exit(string_printf(__VA_ARGS__)))

/* Copies are old, so that a write changes their time however coarse the clock is. */
static void make_old(const char *path)
{
    static const struct timespec long_ago[] = { { 1000000000, 0 }, { 1000000000, 0 } };
    require(utimensat(AT_FDCWD, path, long_ago, 0) == 0);
}

/* Nothing can set a ctime, so this repeats the last change until the clock has moved. */
static void make_old_later_than(const char *path, const struct stat *before)
{
    struct stat now;
    do {
        make_old(path);
        require(stat(path, &now) == 0);
#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif
    } while (now.st_ctim.tv_sec == before->st_ctim.tv_sec &&
             now.st_ctim.tv_nsec == before->st_ctim.tv_nsec);
}

/* Flips a low bit of every second byte, so that aligned floats of any width stay finite. */
static void write_altered(const char *from, const char *to, int flags, size_t extra)
{
    buffer bytes = read_file(from);
    for (size_t i = 0; i < bytes.size; i += 2)
        bytes.data[i] ^= 8;
    const int fd = open(to, O_WRONLY | O_CLOEXEC | flags, 0600);
    require(fd >= 0 && write(fd, bytes.data, bytes.size) == (ssize_t)bytes.size);
    require(ftruncate(fd, (off_t)(bytes.size + extra)) == 0 && close(fd) == 0);
    buffer_free(&bytes);
}

static void change_file(const char *path, file_change change, const struct stat *before)
{
    const char *other = PATH("%s.other", path);
    switch (change) {
    case REPLACED_BY_RENAMING:
        write_altered(path, other, O_CREAT, 0);
        require(rename(other, path) == 0);
        break;
    case MOVED: require(rename(path, other) == 0); break;
    case DELETED: require(unlink(path) == 0); break;
    case MADE_READ_ONLY: require(chmod(path, 0400) == 0); break;
    case EMPTIED: require(truncate(path, 0) == 0); break;
    case CUT_IN_HALF: require(truncate(path, before->st_size / 2) == 0); break;
    case REPLACED_BY_LONGER: write_altered(path, path, O_TRUNC, 64); break;
    default: write_altered(path, path, 0, 0);
    }
    if (change == OVERWRITTEN_WITH_TIME) make_old_later_than(path, before);
}

/* Those that do not start with a dot, and then NULL. */
static const char **names_in(const char *folder)
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, NULL);
    require(count >= 0);
    const char **names = (const char **)keep_until_exit(calloc(count + 1, sizeof *names));
    for (int i = 0, kept = 0; i < count; free(entries[i++]))
        if (entries[i]->d_name[0] != '.') names[kept++] = PATH("%s", entries[i]->d_name);
    free((void *)entries);
    return names;
}

void change_files(const char *path, file_change change)
{
    struct stat info;
    require(stat(path, &info) == 0);
    if (!S_ISDIR(info.st_mode)) {
        change_file(path, change, &info);
        return;
    }
    for (const char **name = names_in(path); *name; name++)
        change_files(PATH("%s/%s", path, *name), change);
}

const char *copy_beside(const char *path, const char *earlier)
{
    const char *copy = keep_until_exit(path_beside(earlier, base_name(path)));
    struct stat info;
    require(stat(path, &info) == 0);
    if (S_ISDIR(info.st_mode)) {
        require(mkdir(copy, 0700) == 0);
        for (const char **name = names_in(path); *name; name++)
            copy_beside(PATH("%s/%s", path, *name), PATH("%s/", copy));
        return copy;
    }
    buffer bytes = read_file(path);
    write_file(copy, bytes.data, bytes.size);
    buffer_free(&bytes);
    make_old(copy);
    return copy;
}

const char *copy_to_change(const char *path)
{
    static int copies;
    const char *folder = scratch_path("copy-%d/", copies++);
    require(mkdir(folder, 0700) == 0);
    return copy_beside(path, folder);
}
