/* Maps a model's files and hands each to the reader for its format. */
#include "weights/weights.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "weights/ggml.h"
#include "weights/gguf.h"
#include "weights/mapping.h"
#include "weights/onnx.h"
#include "weights/safetensors.h"
#include "weights/shards.h"
#include "weights/torch.h"
#include "weights/trail.h"
#include "weights/values.h"

struct weight_file {
    char *path;
    buffer mappings; /* of mapping */
    weight_table table;
    bool is_gguf, is_ggml;
    metadata metadata;
    json_t *notes; /* of a safetensors file; may be NULL */
};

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
    while (file.left && *file.at <= ' ')
        cursor_byte(&file);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (cursor_skip(&file, mistakes[i].start))
            return fail(UTTER_EFORMAT, "%s", mistakes[i].message);
    return fail(UTTER_EFORMAT, "this is not an ONNX model, nor a safetensors, GGUF or PyTorch "
                               "file; check the path, or download it again");
}

static utter_status map_file(weight_file *file, const char *path, mapping *mapped)
{
    TRY(buffer_reserve(&file->mappings, sizeof *mapped));
    TRY(mapping_open(mapped, path));
    file->table.file_bytes += mapped->size;
    return buffer_append(&file->mappings, mapped, sizeof *mapped);
}

static utter_status read_format(weight_file *file, const mapping *mapped, const char *path,
                                bool is_shard)
{
    const cursor whole = mapping_cursor(mapped);
    /* safetensors starts with a length, which can look like the start of any other format. */
    if (safetensors_recognise(whole, path))
        return safetensors_read(whole, &file->table, is_shard ? NULL : &file->notes);
    if (torch_recognise(whole)) return torch_read(mapped, &file->table);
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
    mapping mapped = { 0 };
    TRY(map_file(file, path, &mapped));
    TRY(read_format(file, &mapped, path, is_shard));
    mapping_release(&mapped, (uintptr_t)mapped.bytes, mapped.size);
    return UTTER_OK;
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
    const mapping *mappings = (const mapping *)file->mappings.data;
    for (size_t i = 0; i < file->mappings.size / sizeof *mappings; i++)
        mapping_close(&mappings[i]);
    buffer_free(&file->mappings);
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

static void release(const weight_file *file, uintptr_t from, size_t size)
{
    const mapping *mappings = (const mapping *)file->mappings.data;
    for (size_t i = 0; i < file->mappings.size / sizeof *mappings; i++)
        mapping_release(&mappings[i], from, size);
}

void weights_release(const weight_file *file, const void *data, size_t bytes)
{
    release(file, (uintptr_t)data, bytes);
}

static utter_status check_readable(const weight_file *file, const weight *w)
{
    if (w->type != WEIGHT_OTHER) return UTTER_OK;
    if (w->stored_as)
        return fail(UTTER_EUNSUPPORTED,
                    "%s: tensor \"%s\" is stored as %s, which utter does not read; use another "
                    "file of this model, such as its F16 or Q8_0 one",
                    file->path, w->name, w->stored_as);
    return fail(UTTER_EUNSUPPORTED,
                "%s: tensor \"%s\" is not stored as plain f32, f16 or bf16; use a model that is "
                "not quantised",
                file->path, w->name);
}

static void release_in_time(const weight_file *file, const void *data, size_t size)
{
    static _Thread_local trail touched;
    if (!trail_add(&touched, data, size)) return;
    release(file, touched.from, touched.to - touched.from);
    touched = (trail){ 0 };
}

static utter_status fail_values(const weight_file *file, const weight *w)
{
    return fail(UTTER_EFORMAT, "%s: tensor \"%s\" holds NaN or infinity; download the file again",
                file->path, w->name);
}

static utter_status read_values(const weight_file *file, const weight *w, size_t first,
                                size_t count, float *values)
{
    const size_t most = FAULT_SPAN / sizeof(float); /* whole blocks of any type */
    for (size_t done = 0; done < count; done += most) {
        const size_t run = MIN(most, count - done);
        const uint8_t *stored = (const uint8_t *)w->data + values_bytes(w->type, first + done);
        const bool finite = values_to_f32(w->type, stored, run, values + done);
        release_in_time(file, stored, values_bytes(w->type, run));
        if (!finite) return fail_values(file, w);
    }
    return UTTER_OK;
}

utter_status weights_read(const weight_file *file, const weight *w, float *values)
{
    TRY(check_readable(file, w));
    const utter_status status = read_values(file, w, 0, w->count, values);
    weights_release(file, w->data, values_bytes(w->type, w->count));
    return status;
}

static int64_t row_count(const weight *w)
{
    return w->rank ? w->shape[0] : 1;
}

static size_t row_length(const weight *w)
{
    return w->count ? w->count / (size_t)row_count(w) : 0;
}

size_t weight_row_bytes(const weight *w)
{
    return values_bytes(w->type, row_length(w));
}

utter_status weights_read_rows(const weight_file *file, const weight *w, int64_t first,
                               int64_t count, float *values)
{
    TRY(check_readable(file, w));
    const bool inside = first >= 0 && count >= 0 && count <= row_count(w) - first;
    const size_t start = (size_t)first * row_length(w), length = (size_t)count * row_length(w);
    const size_t block = values_per_block(w->type); /* A quantised vector's rows are less. */
    if (!inside || start % block != 0 || length % block != 0)
        return fail(UTTER_EINVAL,
                    "%s: tensor \"%s\" has no run of %" PRId64 " rows from row %" PRId64
                    "; check that the file belongs to this model",
                    file->path, w->name, count, first);
    return read_values(file, w, start, length, values);
}

static inline void gather(uint8_t *to, const uint8_t *from, size_t stride, size_t count,
                          size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * stride * size, size);
}

utter_status weights_read_column(const weight_file *file, const weight *w, size_t columns,
                                 size_t column, float *values)
{
    enum { RUN = 256 };
    TRY(check_readable(file, w));
    if (values_per_block(w->type) > 1)
        return fail(UTTER_EUNSUPPORTED,
                    "%s: tensor \"%s\" is quantised along its outputs; use the maker's own file",
                    file->path, w->name);
    const size_t rows = w->count / columns, size = values_bytes(w->type, 1);
    for (size_t row = 0; row < rows; row += RUN) {
        uint8_t stored[RUN * sizeof(float)];
        const uint8_t *first = (const uint8_t *)w->data + (row * columns + column) * size;
        const size_t count = MIN(RUN, rows - row);
        if (size == sizeof(float))
            gather(stored, first, columns, count, sizeof(float));
        else
            gather(stored, first, columns, count, sizeof(uint16_t));
        if (!values_to_f32(w->type, stored, count, values + row)) return fail_values(file, w);
    }
    if (column == columns - 1) weights_release(file, w->data, w->count * size);
    return UTTER_OK;
}

bool weights_drop_axes(const weight_file *file)
{
    return file->is_gguf || file->is_ggml;
}

bool weights_is_gguf(const weight_file *file)
{
    return file->is_gguf;
}

bool weights_number(const weight_file *file, const char *key, double *value)
{
    return metadata_number(&file->metadata, key, value);
}

const char *weights_string(const weight_file *file, const char *key)
{
    return file->notes ? json_string_value(json_object_get(file->notes, key))
                       : metadata_string(&file->metadata, key);
}

size_t weights_array_length(const weight_file *file, const char *key)
{
    return metadata_length(&file->metadata, key);
}

static utter_status fail_list(const weight_file *file, const char *key, const char *items)
{
    return fail(UTTER_EFORMAT,
                "%s: \"%s\" is missing or is not a list of %s; convert the model again", file->path,
                key, items);
}

utter_status weights_strings(const weight_file *file, const char *key, byte_string *items)
{
    return metadata_strings(&file->metadata, key, items) ? UTTER_OK
                                                         : fail_list(file, key, "strings");
}

utter_status weights_integers(const weight_file *file, const char *key, int32_t *items)
{
    return metadata_integers(&file->metadata, key, items) ? UTTER_OK
                                                          : fail_list(file, key, "32-bit integers");
}

utter_status weights_floats(const weight_file *file, const char *key, float *items)
{
    return metadata_floats(&file->metadata, key, items) ? UTTER_OK
                                                        : fail_list(file, key, "finite floats");
}

static bool reads(const weight_node *node, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(node->inputs); i++)
        if (strcmp(node->inputs[i], name) == 0) return true;
    return false;
}

static bool writes(const weight_node *node, const char *name)
{
    return strcmp(node->output, name) == 0;
}

static const weight_node *find_node(const weight_file *file, const char *op, const char *name,
                                    bool (*uses)(const weight_node *, const char *))
{
    if (!*name) return NULL; /* "" stands for an input that is absent. */
    const weight_node *nodes = (const weight_node *)file->table.nodes.data;
    for (size_t i = 0; i < file->table.nodes.size / sizeof *nodes; i++)
        if (strcmp(nodes[i].op, op) == 0 && uses(&nodes[i], name)) return &nodes[i];
    return NULL;
}

const weight_node *weights_consumer(const weight_file *file, const char *op, const char *name)
{
    return find_node(file, op, name, reads);
}

const weight_node *weights_producer(const weight_file *file, const char *op, const char *name)
{
    return find_node(file, op, name, writes);
}
