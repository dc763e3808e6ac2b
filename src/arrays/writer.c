#include <inttypes.h>
#include <string.h>

#include "arrays/formats.h"
#include "base/buffer.h"

enum { BLOCK_ROWS = 64, BLOCK_BYTES = 1 << 16, VALUE_BYTES = 4 };

/* Untouched pages cost nothing, while a buffer that starts small leaves its copies in the heap. */
enum { FIRST_HELD_BYTES = 4 << 20 };

typedef struct {
    output_file *to;
    array_format format;
    array_shape shape; /* so far */
    buffer rows;       /* read, and not yet written */
    buffer bytes;      /* encoded, and not yet sent */
    input_file *spool; /* if not NULL, where bytes wait until the header is known */
    output_file *to_spool;
} writer;

utter_status array_check_output(array_format format, array_kind kind, int width)
{
    const bool is_text = format == ARRAY_LIST || format == ARRAY_TOKENS;
    if (format == ARRAY_NPY) return UTTER_OK;
    if (format != ARRAY_VAE && !is_text)
        return fail(UTTER_EINVAL, "%s cannot be written in that format; use .npy%s",
                    kind == ARRAY_CODES ? "codes" : "latents",
                    kind == ARRAY_CODES ? ", .csv or .txt" : " or .vae");
    if (is_text && kind != ARRAY_CODES)
        return fail(UTTER_EINVAL, "text holds codes, not latents; write .npy or .vae");
    if (is_text && width != 1)
        return fail(UTTER_EINVAL, "text holds one codebook, not %d; write .npy", width);
    if (!is_text && kind != ARRAY_LATENTS)
        return fail(UTTER_EINVAL, "a .vae file holds latents, not codes; write .npy");
    if (!is_text && width != VAE_WIDTH)
        return fail(UTTER_EINVAL, "a .vae file holds latents of %d channels, not %d; write .npy",
                    VAE_WIDTH, width);
    return UTTER_OK;
}

static utter_status flush(writer *w)
{
    if (!w->spool)
        TRY(output_file_append(w->to, w->bytes.data, w->bytes.size));
    else if (output_file_append(w->to_spool, w->bytes.data, w->bytes.size) == UTTER_OK)
        w->spool->size += w->bytes.size;
    else
        return input_file_no_room(w->spool);
    buffer_set_size(&w->bytes, 0);
    return UTTER_OK;
}

/* A float passes as its bits. */
static utter_status put_value(writer *w, int32_t value, bool is_first)
{
    if (w->bytes.size >= BLOCK_BYTES) TRY(flush(w));
    if (w->format == ARRAY_LIST)
        return buffer_printf(&w->bytes, "%s%" PRId32, is_first ? "" : ",", value);
    if (w->format == ARRAY_TOKENS)
        return buffer_printf(&w->bytes, TOKEN_START "%" PRId32 TOKEN_END, value);
    const uint32_t bits = (uint32_t)value;
    const uint8_t little_endian[VALUE_BYTES] = { bits, bits >> 8, bits >> 16, bits >> 24 };
    return buffer_append(&w->bytes, little_endian, VALUE_BYTES);
}

/* Codes go a codebook at a time, so several codebooks must all go in one call. */
static utter_status put_rows(writer *w)
{
    const size_t count = w->rows.size / VALUE_BYTES;
    const size_t step = w->shape.kind == ARRAY_CODES ? (size_t)w->shape.width : 1;
    const bool are_first = count == w->shape.rows * w->shape.width;
    for (size_t start = 0; start < step; start++)
        for (size_t i = start; i < count; i += step) {
            int32_t value;
            memcpy(&value, w->rows.data + i * VALUE_BYTES, VALUE_BYTES);
            TRY(put_value(w, value, are_first && i == 0));
        }
    buffer_set_size(&w->rows, 0);
    return flush(w);
}

static utter_status put_npy_header(writer *w, bool again)
{
    char header[NPY_HEADER_BYTES];
    npy_make_header(&w->shape, header);
    return again ? output_file_rewrite(w->to, 0, header, sizeof header)
                 : output_file_append(w->to, header, sizeof header);
}

/* Reads to the end, and writes the rows as they come unless `hold` is set. */
static utter_status drain(writer *w, flow *chain, bool hold)
{
    const size_t row_size = (size_t)chain->width * VALUE_BYTES;
    if (hold) TRY(buffer_reserve(&w->rows, FIRST_HELD_BYTES));
    for (size_t count = BLOCK_ROWS; count == BLOCK_ROWS;) {
        TRY(buffer_reserve(&w->rows, BLOCK_ROWS * row_size));
        TRY(chain->read(chain, w->rows.data + w->rows.size, BLOCK_ROWS, &count));
        buffer_set_size(&w->rows, w->rows.size + count * row_size);
        w->shape.rows += count;
        if (!hold) TRY(put_rows(w));
    }
    if (w->shape.rows) return UTTER_OK;
    return fail(UTTER_EEMPTY, "there are no frames to write; give a longer input");
}

/* A stream cannot go back to its header, which holds the number of rows. */
static utter_status stream_latents(writer *w, flow *chain)
{
    TRY(input_file_temporary("the latents", &w->spool, &w->to_spool));
    TRY(drain(w, chain, false));
    TRY(put_npy_header(w, false));
    TRY(buffer_reserve(&w->bytes, BLOCK_BYTES));
    for (uint64_t at = 0; at < w->spool->size; at += BLOCK_BYTES) {
        const size_t size = input_file_part(w->spool, at, BLOCK_BYTES);
        TRY(input_file_read(w->spool, at, w->bytes.data, size));
        TRY(output_file_append(w->to, w->bytes.data, size));
    }
    return UTTER_OK;
}

static utter_status write_all(writer *w, flow *chain)
{
    if (w->format != ARRAY_NPY) {
        TRY(drain(w, chain, false));
        return w->format == ARRAY_VAE ? UTTER_OK : output_file_append(w->to, "\n", 1);
    }
    if (w->shape.kind == ARRAY_CODES) {
        TRY(drain(w, chain, true));
        TRY(put_npy_header(w, false));
        return put_rows(w);
    }
    if (output_file_is_stream(w->to)) return stream_latents(w, chain);
    TRY(put_npy_header(w, false));
    TRY(drain(w, chain, false));
    return put_npy_header(w, true);
}

utter_status array_write(output_file *to, array_format format, array_kind kind, flow *chain)
{
    TRY(array_check_output(format, kind, chain->width));
    writer w = { to, format, .shape = { kind, chain->width, 0 } };
    const utter_status status = write_all(&w, chain);
    buffer_free(&w.rows);
    buffer_free(&w.bytes);
    output_file_free(w.to_spool);
    input_file_free(w.spool);
    return status == UTTER_OK ? output_file_commit(to) : status;
}
