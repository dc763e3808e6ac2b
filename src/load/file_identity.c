#include "load/file_identity.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/machine.h"
#include "weights/checked_file.h"

/* ---- Listing --------------------------------------------------------------------------------- */

/* A resolved path outlasts a change of the working folder. */
typedef enum { AS_FOUND, RESOLVED } path_form;

static utter_status list_file(const char *path, path_form form, buffer *paths)
{
    char real[PATH_MAX];
    if (!path) return fail_memory();
    return buffer_printf(paths, "%s%c", form == RESOLVED && realpath(path, real) ? real : path, 0);
}

static utter_status list_shards(const char *index, path_form form, buffer *paths)
{
    buffer names = { 0 };
    utter_status status = weights_shard_names(index, &names);
    for (const char *shard = NULL; status == UTTER_OK && (shard = next_name(&names, shard));) {
        char *path = path_beside(index, shard);
        status = list_file(path, form, paths);
        free(path);
    }
    buffer_free(&names);
    return status;
}

static utter_status list_part(const char *path, path_form form, buffer *paths)
{
    if (!path) return UTTER_OK;
    TRY(list_file(path, form, paths));
    return string_ends_with(path, ".index.json") ? list_shards(path, form, paths) : UTTER_OK;
}

static utter_status list_parts(const model_files *files, path_form form, buffer *paths)
{
    for (int i = 0; files && i < MAX_PARTS; i++)
        TRY(list_part(files->paths[i], form, paths));
    return UTTER_OK;
}

/* Adds nothing unless the part is lazy and already in the cache. */
static utter_status list_lazy_part(const model_files *files, int part, path_form form,
                                   buffer *paths)
{
    if (!(files->on_hub.parts & PART_BIT(part))) return UTTER_OK;
    char *file = files->family->part_file(files->on_hub.main_file, part), *path = NULL;
    if (!file) return fail_memory();
    utter_status status =
        hub_fetch(files->on_hub.repo, file, &(hub_options){ .cache_only = true }, &path);
    if (status != UTTER_ENOMEM) status = list_part(path, form, paths);
    free(file);
    free(path);
    return status;
}

static utter_status list_models(const model_files *files, path_form form, buffer *paths)
{
    TRY(list_parts(files, form, paths));
    for (int i = 0; i < MAX_PARTS; i++)
        TRY(list_parts(files->models[i], form, paths));
    return UTTER_OK;
}

static utter_status list_lazy_parts(const model_files *files, path_form form, buffer *paths)
{
    for (int i = 0; i < MAX_PARTS; i++)
        TRY(list_lazy_part(files, i, form, paths));
    return UTTER_OK;
}

utter_status model_files_list(const model_files *files, buffer *paths)
{
    return list_models(files, RESOLVED, paths);
}

utter_status model_files_list_cached(const model_files *files, buffer *paths)
{
    TRY(list_lazy_parts(files, RESOLVED, paths));
    return list_models(files, RESOLVED, paths);
}

utter_status model_files_list_as_found(const model_files *files, buffer *paths)
{
    TRY(list_models(files, AS_FOUND, paths));
    return list_lazy_parts(files, AS_FOUND, paths);
}

/* ---- Hashing --------------------------------------------------------------------------------- */

void identity_mix_file(file_identity *id, const char *real)
{
    struct stat info;
    if (stat(real, &info) != 0) return;
    const int64_t facts[] = { info.st_size, file_mtime(&info).tv_sec, file_mtime(&info).tv_nsec,
                              file_ctime(&info).tv_sec, file_ctime(&info).tv_nsec };
    hash_text(&id->place, real);
    hash_bytes(&id->contents, facts, sizeof facts);
}

utter_status identity_mix_model(file_identity *id, const model_files *files)
{
    hash_text(&id->contents, UTTER_VERSION);
    buffer paths = { 0 };
    const utter_status status = model_files_list(files, &paths);
    for (const char *path = NULL; status == UTTER_OK && (path = next_name(&paths, path));)
        identity_mix_file(id, path);
    buffer_free(&paths);
    return status;
}

/* ---- Holding --------------------------------------------------------------------------------- */

typedef struct {
    checked_file *file; /* NULL for a pipe or an empty file */
    bool is_lazy;       /* Only version 1 of a manifest counted such parts. */
} held_file;

static utter_status hold(held_files *held, const char *path, bool is_lazy)
{
    struct stat info;
    if (stat(path, &info) != 0) return UTTER_OK;
    held_file entry = { .is_lazy = is_lazy };
    utter_status status = UTTER_OK;
    if (S_ISREG(info.st_mode) && info.st_size) status = checked_file_open(path, &entry.file);
    if (status != UTTER_OK && !is_lazy) return fail(status, "%s: %s", path, utter_last_error());
    status = buffer_append(&held->entries, &entry, sizeof entry);
    if (status != UTTER_OK) checked_file_close(entry.file);
    return status;
}

/* A generation_config.json counts through speech_model.defaults_hash, and not by its bytes. */
static utter_status hold_parts(held_files *held, const model_files *files)
{
    utter_status status = UTTER_OK;
    for (int i = 0; files && status == UTTER_OK && files->family->parts[i]; i++) {
        if (strcmp(files->family->parts[i], "generation_config") == 0) continue;
        buffer paths = { 0 };
        status = list_part(files->paths[i], RESOLVED, &paths);
        if (status == UTTER_OK) status = list_lazy_part(files, i, RESOLVED, &paths);
        for (const char *path = NULL; status == UTTER_OK && (path = next_name(&paths, path));)
            status = hold(held, path, files->on_hub.parts & PART_BIT(i));
        buffer_free(&paths);
    }
    return status;
}

utter_status held_files_open(held_files *held, const model_files *files)
{
    TRY(hold_parts(held, files));
    for (int i = 0; i < MAX_PARTS; i++)
        TRY(hold_parts(held, files->models[i]));
    return UTTER_OK;
}

static const held_file *held_at(const held_files *held, size_t index)
{
    const bool is_there = index < held->entries.size / sizeof(held_file);
    return is_there ? (const held_file *)held->entries.data + index : NULL;
}

void held_files_close(held_files *held)
{
    for (size_t i = 0; held_at(held, i); i++)
        checked_file_close(held_at(held, i)->file);
    buffer_free(&held->entries);
}

static utter_status read_block(checked_file *file, size_t offset, char *block, size_t size)
{
    const utter_status status = checked_file_read(file, offset, block, size);
    return status == UTTER_OK ? UTTER_OK : fail(status, "%s: %s", file->path, utter_last_error());
}

/* Samples all of a small file, and blocks spread over a large one. */
utter_status held_files_sample(const held_files *held, uint64_t *sample)
{
    enum { BLOCKS = 16, BLOCK_BYTES = 4096 };
    *sample = HASH_START;
    for (size_t i = 0; held_at(held, i); i++) {
        checked_file *file = held_at(held, i)->file;
        const size_t size = file ? file->size : 0, step = MAX(size / BLOCKS, BLOCK_BYTES);
        hash_bytes(sample, &(int64_t){ (int64_t)size }, sizeof(int64_t));
        for (size_t at = 0; at < MIN(size, BLOCKS * step); at += step) {
            char block[BLOCK_BYTES];
            const size_t count = MIN(sizeof block, size - at);
            TRY(read_block(file, at, block, count));
            hash_bytes(sample, block, count);
        }
    }
    return UTTER_OK;
}

/* Fletcher's two sums, in lanes that compilers vectorise. Books' manifests store the result, so
 * this function must not change, while checksum() may. */
static void mix_block(uint64_t *hash, const char *bytes, size_t size)
{
    enum { LANES = 8, STEP = LANES * sizeof(uint32_t) };
    uint64_t sums[2][LANES] = { 0 };
    for (; size >= STEP; bytes += STEP, size -= STEP) {
        uint32_t words[LANES];
        memcpy(words, bytes, STEP);
        for (int i = 0; i < LANES; i++) {
            sums[0][i] += words[i];
            sums[1][i] += sums[0][i];
        }
    }
    hash_bytes(hash, sums, sizeof sums);
    hash_bytes(hash, bytes, size);
}

utter_status held_files_checksum(const held_files *held, uint64_t *sum)
{
    char block[1 << 16];
    const held_file *entry;
    for (size_t i = 0; (entry = held_at(held, i)); i++) {
        const size_t size = entry->file && !entry->is_lazy ? entry->file->size : 0;
        for (size_t at = 0; at < size; at += sizeof block) {
            const size_t count = MIN(sizeof block, size - at);
            TRY(read_block(entry->file, at, block, count));
            mix_block(sum, block, count);
        }
    }
    return UTTER_OK;
}
