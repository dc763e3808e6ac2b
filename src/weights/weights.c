/* What an open file holds: tensors and their values, metadata, and ONNX's nodes. open.c fills
 * it. */
#include "weights/weights.h"

#include <inttypes.h>
#include <string.h>

#include "weights/formats.h"
#include "weights/values.h"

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

/* ---- A tensor's values ----------------------------------------------------------------------- */

/* Stored bytes are converted from the stack, in runs long enough to repay a system call. */
enum { RUN_BYTES = 32768 };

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

static utter_status fail_values(const weight_file *file, const weight *w)
{
    return fail(UTTER_EFORMAT, "%s: tensor \"%s\" holds NaN or infinity; download the file again",
                file->path, w->name);
}

/* `first` and `count` are in values. The message names the shard that holds the tensor. */
static utter_status read_stored(const weight *w, size_t first, size_t count, void *stored)
{
    const utter_status status = cursor_read(
        cursor_slice(w->data, values_bytes(w->type, first), values_bytes(w->type, count)), stored);
    if (status == UTTER_OK) return UTTER_OK;
    return fail(status, "%s: %s", w->data.file->path, utter_last_error());
}

static utter_status read_in_order(const weight_file *file, const weight *w, size_t first,
                                  size_t count, float *values)
{
    const size_t block = values_per_block(w->type);
    const size_t most = RUN_BYTES / values_bytes(w->type, block) * block;
    for (size_t done = 0; done < count; done += most) {
        _Alignas(CACHE_LINE) uint8_t stored[RUN_BYTES];
        const size_t run = MIN(most, count - done);
        TRY(read_stored(w, first + done, run, stored));
        if (!values_to_f32(w->type, stored, run, values + done)) return fail_values(file, w);
    }
    return UTTER_OK;
}

static utter_status read_gates(const weight_file *file, const weight *w, size_t first, size_t count,
                               float *values)
{
    static const size_t stored_gate[] = { 0, 2, 3, 1 };
    const size_t size = w->count / COUNT_OF(stored_gate);
    for (size_t run; count > 0; first += run, count -= run, values += run) {
        run = MIN(count, size - first % size);
        TRY(read_in_order(file, w, stored_gate[first / size] * size + first % size, run, values));
    }
    return UTTER_OK;
}

static utter_status read_transposed(const weight_file *file, const weight *w, size_t first,
                                    size_t count, float *values)
{
    const size_t rows = (size_t)w->shape[0], length = (size_t)w->shape[1];
    buffer stored = { 0 };
    utter_status status = weights_append_stored(file, w, &stored);
    if (status == UTTER_OK)
        status = weights_read_columns(file, w, stored.data, rows, first / length, count / length,
                                      values);
    buffer_free(&stored);
    return status;
}

/* `first` and `count` are in values, and make whole rows. */
static utter_status read_values(const weight_file *file, const weight *w, size_t first,
                                size_t count, float *values)
{
    switch (w->order) {
    case WEIGHT_TRANSPOSED: return read_transposed(file, w, first, count, values);
    case WEIGHT_ONNX_GATES: return read_gates(file, w, first, count, values);
    default: return read_in_order(file, w, first, count, values);
    }
}

utter_status weights_read(const weight_file *file, const weight *w, float *values)
{
    TRY(check_readable(file, w));
    return read_values(file, w, 0, w->count, values);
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

static utter_status check_rows(const weight_file *file, const weight *w, int64_t first,
                               int64_t count)
{
    TRY(check_readable(file, w));
    const size_t block = values_per_block(w->type); /* A quantised vector's rows are shorter. */
    if (first >= 0 && count >= 0 && count <= row_count(w) - first &&
        first * row_length(w) % block == 0 && count * row_length(w) % block == 0)
        return UTTER_OK;
    return fail(UTTER_EINVAL,
                "%s: tensor \"%s\" has no run of %" PRId64 " rows from row %" PRId64
                "; check that the file belongs to this model",
                file->path, w->name, count, first);
}

utter_status weights_read_rows(const weight_file *file, const weight *w, int64_t first,
                               int64_t count, float *values)
{
    TRY(check_rows(file, w, first, count));
    return read_values(file, w, first * row_length(w), count * row_length(w), values);
}

utter_status weights_read_stored(const weight_file *file, const weight *w, int64_t first,
                                 int64_t count, void *stored)
{
    TRY(check_rows(file, w, first, count));
    return read_stored(w, first * row_length(w), count * row_length(w), stored);
}

utter_status weights_append_stored(const weight_file *file, const weight *w, buffer *stored)
{
    TRY(buffer_reserve(stored, w->data.left));
    TRY(weights_read_stored(file, w, 0, row_count(w), stored->data + stored->size));
    buffer_set_size(stored, stored->size + w->data.left);
    return UTTER_OK;
}

utter_status weights_read_columns(const weight_file *file, const weight *w, const void *stored,
                                  size_t columns, size_t first, size_t count, float *values)
{
    enum { BAND = 16, MOST = 32 }; /* rows and columns at a time, so that whole lines move */
    if (values_per_block(w->type) > 1)
        return fail(UTTER_EUNSUPPORTED,
                    "%s: tensor \"%s\" is quantised along its outputs; use the maker's own file",
                    file->path, w->name);
    const size_t rows = w->count / columns, size = values_bytes(w->type, 1);
    for (size_t left = 0; left < count; left += MOST) {
        for (size_t top = 0; top < rows; top += BAND) {
            float tile[BAND][MOST];
            const size_t height = MIN(BAND, rows - top), width = MIN(MOST, count - left);
            const uint8_t *from = (const uint8_t *)stored + (top * columns + first + left) * size;
            for (size_t r = 0; r < height; r++, from += columns * size)
                if (!values_to_f32(w->type, from, width, tile[r])) return fail_values(file, w);
            for (size_t c = 0; c < width; c++)
                for (size_t r = 0; r < height; r++)
                    values[(left + c) * rows + top + r] = tile[r][c];
        }
    }
    return UTTER_OK;
}

/* ---- Metadata and nodes ---------------------------------------------------------------------- */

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
    const json_t *found = json_object_get(file->json_metadata, key);
    if (json_is_integer(found)) *value = json_number_value(found);
    return json_is_integer(found) || metadata_number(&file->metadata, key, value);
}

const char *weights_string(const weight_file *file, const char *key)
{
    return file->json_metadata ? json_string_value(json_object_get(file->json_metadata, key))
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
