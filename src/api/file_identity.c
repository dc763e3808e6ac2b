#include "api/file_identity.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

/* All of a small file, and blocks spread over a large one: training changes every weight. */
static void mix_sample(uint64_t *hash, const char *path, int64_t size)
{
    enum { BLOCKS = 16, BLOCK_BYTES = 4096 };
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    mix(hash, &size, sizeof size);
    for (int64_t i = 0; fd >= 0 && i < BLOCKS; i++) {
        char block[BLOCK_BYTES];
        const ssize_t got = pread(fd, block, sizeof block, i * MAX(size / BLOCKS, BLOCK_BYTES));
        if (got > 0) mix(hash, block, (size_t)got);
    }
    if (fd >= 0) close(fd);
}

static bool mix_file(file_identity *id, const char *path)
{
    char real[PATH_MAX];
    struct stat info;
    if (!path || !realpath(path, real) || stat(real, &info) != 0) return false;
    const int64_t facts[] = { info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec,
                              info.st_ctim.tv_sec, info.st_ctim.tv_nsec };
    mix_text(&id->place, real);
    mix(&id->contents, facts, sizeof facts);
    if (id->sample) mix_sample(id->sample, real, info.st_size);
    return true;
}

static bool mix_shards(file_identity *id, const char *index)
{
    buffer names = { 0 };
    bool known = weights_shard_names(index, &names) == UTTER_OK;
    for (const char *shard = NULL; known && (shard = next_name(&names, shard));) {
        char *path = path_beside(index, shard);
        known = mix_file(id, path);
        free(path);
    }
    buffer_free(&names);
    return known;
}

static bool mix_parts(file_identity *id, const model_files *files)
{
    for (int i = 0; files && i < MAX_PARTS; i++) {
        const char *path = files->paths[i];
        if (path && !mix_file(id, path)) return false;
        if (path && string_ends_with(path, ".index.json") && !mix_shards(id, path)) return false;
    }
    return true;
}

bool identity_mix_model(file_identity *id, const model_files *files)
{
    mix_text(&id->contents, UTTER_VERSION);
    bool known = mix_parts(id, files);
    for (int i = 0; known && i < MAX_PARTS; i++)
        known = mix_parts(id, files->models[i]);
    return known;
}

uint64_t model_files_identity(const model_files *files)
{
    uint64_t sample = HASH_START;
    identity_mix_model(&(file_identity){ .sample = &sample }, files);
    return sample;
}
