/* Opens a model's files and hands each to the reader for its format. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "weights/formats.h"
#include "weights/json.h"

/* ---- The index of a checkpoint in shards ----------------------------------------------------- */

/* From JSON that says which file holds each tensor. Both are lists of names, as in buffer.h. */
typedef struct {
    buffer files; /* distinct, and without a folder */
    buffer tensors;
} shard_index;

/* An index comes with a download, and must not lead out of its folder on any system. */
static bool is_plain_name(const char *name)
{
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c < 0x20 || *c == 0x7F || *c == '/' || *c == '\\') return false;
    return strspn(name, ".") < strlen(name) && strlen(name) <= NAME_MAX;
}

static utter_status add_file(buffer *files, const char *name)
{
    if (!is_plain_name(name))
        return fail(UTTER_EFORMAT,
                    "the shard \"%.300s\" is not a plain file name; keep the shards beside the "
                    "index, and list them by name alone",
                    name);
    int count = 0;
    for (const char *known = NULL; (known = next_name(files, known)); count++)
        if (strcmp(known, name) == 0) return UTTER_OK;
    if (count == WEIGHT_MAX_SHARDS)
        return fail_limit("the index lists over %d files", WEIGHT_MAX_SHARDS);
    return buffer_append(files, name, strlen(name) + 1);
}

static utter_status read_map(shard_index *index, json_t *map)
{
    if (json_object_size(map) == 0)
        return fail(UTTER_EFORMAT,
                    "this index has no tensors in a \"weight_map\"; download it again");
    if (json_object_size(map) > WEIGHT_MAX_TENSORS)
        return fail_limit("the index lists over %d tensors", WEIGHT_MAX_TENSORS);
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *tensor = json_object_iter_key(at);
        const char *file = json_string_value(json_object_iter_value(at));
        if (!file) return fail_damaged("tensor \"%.300s\" is in no shard", tensor);
        TRY(add_file(&index->files, file));
        TRY(buffer_append(&index->tensors, tensor, strlen(tensor) + 1));
    }
    return UTTER_OK;
}

static utter_status read_text(shard_index *index, cursor text)
{
    if (text.left > WEIGHT_MAX_HEADER)
        return fail_limit("the index has over %d bytes", WEIGHT_MAX_HEADER);
    json_t *root;
    TRY(json_text_read(text, WEIGHT_MAX_JSON_VALUES, &root));
    const utter_status status = read_map(index, json_object_get(root, "weight_map"));
    json_decref(root);
    return status;
}

/* transformers puts a variant before the extension, as in "model.safetensors.index.fp16.json". */
static bool shards_recognise(const char *path)
{
    return string_ends_with(path, ".json") && strcasestr(base_name(path), ".index.");
}

static utter_status shards_read(shard_index *index, const char *path)
{
    checked_file *file;
    TRY(checked_file_open(path, &file));
    const utter_status status = read_text(index, cursor_of_file(file));
    checked_file_close(file);
    return status;
}

static void shards_free(shard_index *index)
{
    buffer_free(&index->files);
    buffer_free(&index->tensors);
}

/* Fails unless the sorted table has every tensor that the index lists. */
static utter_status shards_check(const shard_index *index, const weight_table *table)
{
    for (const char *name = NULL; (name = next_name(&index->tensors, name));)
        if (!table_find(table, name))
            return fail(UTTER_EFORMAT,
                        "no shard holds tensor \"%.300s\"; download the index and its shards again",
                        name);
    return UTTER_OK;
}

/* ---- One file of any format ------------------------------------------------------------------ */

/* Files that people download in place of a model, by their first bytes. */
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
    json_t **json_metadata = is_shard ? NULL : &file->json_metadata;
    /* safetensors starts with a length, which can look like the start of any other format. */
    if (safetensors_recognise(whole, path))
        return safetensors_read(whole, &file->table, json_metadata);
    if (torch_recognise(whole)) return torch_read(whole, &file->table, json_metadata);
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
    TRY(kept_failure(&opened->failure)); /* A failed read comes before its effects. */
    return status;
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* Links are not resolved: in the hub's cache each file is a link into a folder of hashes. */
static utter_status load_shard(weight_file *file, const char *name)
{
    char *path = path_beside(file->path, name);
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
    for (const char *name = NULL; (name = next_name(&index->files, name));)
        TRY(load_shard(file, name));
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
    json_decref(file->json_metadata);
    table_free(&file->table);
    checked_file **files = (checked_file **)file->files.data;
    for (size_t i = 0; i < file->files.size / sizeof(checked_file *); i++)
        checked_file_close(files[i]);
    buffer_free(&file->files);
    free(file->path);
    free(file);
}
