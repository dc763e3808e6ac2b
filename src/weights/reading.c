/* Copies a tensor's values out of its file. */
#include <inttypes.h>

#include "weights/open_file.h"
#include "weights/values.h"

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

/* `first` and `count` are in values. The message names the shard, where there are several. */
static utter_status read_stored(const weight *w, size_t first, size_t count, void *stored)
{
    const utter_status status = cursor_read(
        cursor_slice(w->data, values_bytes(w->type, first), values_bytes(w->type, count)), stored);
    if (status == UTTER_OK) return UTTER_OK;
    return fail(status, "%s: %s", w->data.file->path, utter_last_error());
}

static utter_status read_values(const weight_file *file, const weight *w, size_t first,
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
    const size_t block = values_per_block(w->type); /* A quantised vector's rows are less. */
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
