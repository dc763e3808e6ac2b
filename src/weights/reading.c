/* Copies a tensor's values out of its file, and gives the file's pages back. */
#include <inttypes.h>
#include <string.h>

#include "weights/open_file.h"
#include "weights/trail.h"
#include "weights/values.h"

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
