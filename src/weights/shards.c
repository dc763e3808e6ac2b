#include "weights/shards.h"

#include <limits.h>

#include "weights/json.h"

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
    for (size_t at = 0; at < files->size; at += strlen(files->data + at) + 1, count++)
        if (strcmp(files->data + at, name) == 0) return UTTER_OK;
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
bool shards_recognise(const char *path)
{
    const char *slash = strrchr(path, '/');
    return string_ends_with(path, ".json") && strcasestr(slash ? slash : path, ".index.");
}

utter_status shards_read(shard_index *index, const char *path)
{
    checked_file *file;
    TRY(checked_file_open(path, &file));
    const utter_status status = read_text(index, cursor_of_file(file));
    checked_file_close(file);
    return status;
}

void shards_free(shard_index *index)
{
    buffer_free(&index->files);
    buffer_free(&index->tensors);
}

utter_status shards_check(const shard_index *index, const weight_table *table)
{
    const buffer *names = &index->tensors;
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
        if (!table_find(table, names->data + at))
            return fail(UTTER_EFORMAT,
                        "no shard holds tensor \"%.300s\"; download the index and its shards again",
                        names->data + at);
    return UTTER_OK;
}
