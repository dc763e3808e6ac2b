/* Opens a model's files and hands each to the reader for its format. */
#include "weights/weights.h"

#include <stdlib.h>
#include <string.h>

#include "weights/ggml.h"
#include "weights/gguf.h"
#include "weights/onnx.h"
#include "weights/open_file.h"
#include "weights/safetensors.h"
#include "weights/shards.h"
#include "weights/torch.h"

/* What people get in place of a model, by its first bytes. */
static const struct {
    const char *start, *message;
} mistakes[] = {
    { "{", "this is JSON, not a model's weights; name the model file itself" },
    { "<", "this is a web page, not a model; download the file itself, not the page about it" },
    { "version https://git-lfs", "this is a Git LFS pointer, not a model; run \"git lfs pull\"" },
    { "lmgg", "this is a GGML file, from before GGUF; convert the model again" },
    { "tjgg", "this is a GGJT file, from before GGUF; convert the model again" },
};

static utter_status refuse_unknown(cursor file)
{
    cursor tar = file;
    cursor_take(&tar, 257);
    if (cursor_skip(&tar, "ustar"))
        return fail(UTTER_EFORMAT, "this is a tar file; unpack it, or if it is an early PyTorch "
                                   "checkpoint, load and save it again with a newer PyTorch");
    file.left = MIN(file.left, 1024);
    cursor_skip(&file, "\xEF\xBB\xBF");
    while (file.left && *cursor_peek(file, 1) <= ' ')
        cursor_byte(&file);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (cursor_skip(&file, mistakes[i].start))
            return fail(UTTER_EFORMAT, "%s", mistakes[i].message);
    return fail(UTTER_EFORMAT, "this is not an ONNX model, nor a safetensors, GGUF or PyTorch "
                               "file; check the path, or download it again");
}

static utter_status read_format(weight_file *file, cursor whole, const char *path, bool is_shard)
{
    json_t **notes = is_shard ? NULL : &file->notes;
    /* safetensors starts with a length, which can look like the start of any other format. */
    if (safetensors_recognise(whole, path)) return safetensors_read(whole, &file->table, notes);
    if (torch_recognise(whole)) return torch_read(whole, &file->table, notes);
    file->is_gguf = gguf_recognise(whole);
    file->is_ggml = ggml_file_recognise(whole);
    if (!file->is_gguf && !file->is_ggml && !onnx_recognise(whole)) return refuse_unknown(whole);
    if (is_shard)
        return fail(UTTER_EFORMAT, "a shard must be a safetensors or PyTorch file; name this file "
                                   "itself, not the index");
    if (file->is_ggml) return ggml_file_read(whole, &file->table);
    return file->is_gguf ? gguf_read(whole, &file->table, &file->metadata)
                         : onnx_read(whole, &file->table);
}

static utter_status load_file(weight_file *file, const char *path, bool is_shard)
{
    checked_file *opened;
    TRY(buffer_reserve(&file->files, sizeof(checked_file *)));
    TRY(checked_file_open(path, &opened));
    TRY(buffer_append(&file->files, &opened, sizeof(checked_file *)));
    file->table.file_bytes += opened->size;

    const utter_status status = read_format(file, cursor_of_file(opened), path, is_shard);
    TRY(kept_failure(&opened->failure)); /* It is the cause of whatever the reader found. */
    return status;
}

/* Links are not resolved: in the hub's cache each file is a link into a folder of hashes. */
static utter_status load_shard(weight_file *file, const char *name)
{
    const char *slash = strrchr(file->path, '/');
    char *path =
        string_printf("%.*s%s", slash ? (int)(slash + 1 - file->path) : 0, file->path, name);
    const utter_status status = path ? load_file(file, path, true) : fail_memory();
    free(path);
    return status == UTTER_OK ? status : fail(status, "shard %s: %s", name, utter_last_error());
}

/* The index stays empty unless the path is one. */
static utter_status load(weight_file *file, const char *path, shard_index *index)
{
    file->path = strdup(path);
    if (!file->path) return fail_memory();
    TRY(shards_recognise(path) ? shards_read(index, path) : load_file(file, path, false));
    for (size_t at = 0; at < index->files.size; at += strlen(index->files.data + at) + 1)
        TRY(load_shard(file, index->files.data + at));
    TRY(table_sort(&file->table));
    return shards_check(index, &file->table);
}

utter_status weights_open(const char *path, weight_file **out)
{
    weight_file *file = calloc(1, sizeof *file);
    shard_index index = { 0 };
    const utter_status status = file ? load(file, path, &index) : fail_memory();
    shards_free(&index);
    *out = status == UTTER_OK ? file : NULL;
    if (*out) return UTTER_OK;
    weights_close(file);
    return fail(status, "%s: %s", path, utter_last_error());
}

utter_status weights_shard_names(const char *index_path, buffer *names)
{
    shard_index index = { 0 };
    utter_status status = shards_read(&index, index_path);
    if (status == UTTER_OK) status = buffer_append(names, index.files.data, index.files.size);
    shards_free(&index);
    return status == UTTER_OK ? status : fail(status, "%s: %s", index_path, utter_last_error());
}

void weights_close(weight_file *file)
{
    if (!file) return;
    metadata_free(&file->metadata);
    json_decref(file->notes);
    table_free(&file->table);
    checked_file **files = (checked_file **)file->files.data;
    for (size_t i = 0; i < file->files.size / sizeof(checked_file *); i++)
        checked_file_close(files[i]);
    buffer_free(&file->files);
    free(file->path);
    free(file);
}

const char *weights_path(const weight_file *file)
{
    return file->path;
}

const weight *weights_find(const weight_file *file, const char *name)
{
    return table_find(&file->table, name);
}

utter_status weights_rename(weight_file *file, const char *from, const char *to)
{
    const utter_status status = table_alias_prefix(&file->table, from, to);
    return status == UTTER_OK ? status : fail(status, "%s: %s", file->path, utter_last_error());
}
