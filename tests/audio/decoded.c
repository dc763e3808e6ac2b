#include "audio/decoded.h"

#include <dirent.h>
#include <sndfile.h>
#include <string.h>
#include <sys/stat.h>

decoded decode_file(const char *path)
{
    SF_INFO info = { 0 };
    SNDFILE *file = sf_open(path, SFM_READ, &info);
    if (!file) fail_test("cannot decode %s: %s", path, sf_strerror(NULL));

    buffer all = { 0 };
    float block[1024];
    sf_count_t count;
    do {
        count = sf_read_float(file, block, COUNT_OF(block));
        assert_ok(buffer_append(&all, block, (size_t)count * sizeof *block));
    } while (count > 0);
    sf_close(file);
    const size_t frames = all.size / sizeof *block / (size_t)info.channels;
    return (decoded){ (float *)all.data, frames, info.samplerate, info.channels, info.format };
}

int count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    require(listing);
    int count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2; /* "." and ".." */
}

const char *fresh_folder(void)
{
    static int serial;
    const char *folder = scratch_path("folder-%d", serial++);
    require(mkdir(folder, 0777) == 0);
    return folder;
}

const char *path_in(const char *folder, const char *name)
{
    return scratch_path("%s/%s", strrchr(folder, '/') + 1, name);
}
