#include "api/file_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

/* ---- Listing --------------------------------------------------------------------------------- */

/* Resolved, so that the list outlasts a change of the working folder. */
static utter_status list_file(const char *path, buffer *paths)
{
    char real[PATH_MAX];
    if (!path) return fail_memory();
    return buffer_printf(paths, "%s%c", realpath(path, real) ? real : path, 0);
}

static utter_status list_shards(const char *index, buffer *paths)
{
    buffer names = { 0 };
    utter_status status = weights_shard_names(index, &names);
    for (const char *shard = NULL; status == UTTER_OK && (shard = next_name(&names, shard));) {
        char *path = path_beside(index, shard);
        status = list_file(path, paths);
        free(path);
    }
    buffer_free(&names);
    return status;
}

static utter_status list_parts(const model_files *files, buffer *paths)
{
    for (int i = 0; files && i < MAX_PARTS; i++) {
        const char *path = files->paths[i];
        if (path) TRY(list_file(path, paths));
        if (path && string_ends_with(path, ".index.json")) TRY(list_shards(path, paths));
    }
    return UTTER_OK;
}

utter_status model_files_list(const model_files *files, buffer *paths)
{
    TRY(list_parts(files, paths));
    for (int i = 0; i < MAX_PARTS; i++)
        TRY(list_parts(files->models[i], paths));
    return UTTER_OK;
}

/* ---- Hashing --------------------------------------------------------------------------------- */

/* All of a small file, and blocks spread over a large one. */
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

static void mix_file(file_identity *id, const char *real)
{
    struct stat info;
    if (stat(real, &info) != 0) return;
    const int64_t facts[] = { info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec,
                              info.st_ctim.tv_sec, info.st_ctim.tv_nsec };
    mix_text(&id->place, real);
    mix(&id->contents, facts, sizeof facts);
    if (id->sample) mix_sample(id->sample, real, info.st_size);
}

utter_status identity_mix_model(file_identity *id, const model_files *files)
{
    mix_text(&id->contents, UTTER_VERSION);
    buffer paths = { 0 };
    const utter_status status = model_files_list(files, &paths);
    for (const char *path = NULL; status == UTTER_OK && (path = next_name(&paths, path));)
        mix_file(id, path);
    buffer_free(&paths);
    return status;
}

/* Version 1 of a book's manifest was made with all the parts at hand. */
/* Leaves *path NULL if the cache lacks the part. */
static utter_status find_late_part(const model_files *files, int part, char **path)
{
    char *file = files->family->part_file(files->on_hub.main_file, part);
    if (!file) return fail_memory();
    const utter_status status =
        hub_fetch(files->on_hub.repo, file, &(hub_options){ .cache_only = true }, path);
    free(file);
    return status == UTTER_ENOMEM ? status : UTTER_OK;
}

/* Version 1 counted the parts that now stay on the hub, and no generation_config.json. */
utter_status model_files_identity(const model_files *files, uint64_t *identity)
{
    model_files counted = *files;
    char *late[MAX_PARTS] = { 0 };
    utter_status status = UTTER_OK;
    for (int i = 0; status == UTTER_OK && files->family->parts[i]; i++) {
        if (strcmp(files->family->parts[i], "generation_config") == 0) counted.paths[i] = NULL;
        if (!(files->on_hub.parts & PART_BIT(i))) continue;
        status = find_late_part(files, i, &late[i]);
        counted.paths[i] = late[i];
    }
    *identity = HASH_START;
    if (status == UTTER_OK)
        status = identity_mix_model(&(file_identity){ .sample = identity }, &counted);
    for (int i = 0; i < MAX_PARTS; i++)
        free(late[i]);
    return status;
}

static utter_status add_to_checksum(const char *path, uint64_t *sum)
{
    FILE *file = fopen(path, "rbe");
    char block[1 << 16];
    for (size_t size; file && (size = fread(block, 1, sizeof block, file)) > 0;)
        *sum = checksum(*sum, block, size);
    const int error = !file || ferror(file) ? errno : 0;
    if (file) fclose(file);
    return error
               ? fail(UTTER_EIO, "cannot read %s (%s); open the model again", path, strerror(error))
               : UTTER_OK;
}

utter_status files_checksum(const buffer *paths, uint64_t *sum)
{
    for (const char *path = NULL; (path = next_name(paths, path));)
        TRY(add_to_checksum(path, sum));
    return UTTER_OK;
}
