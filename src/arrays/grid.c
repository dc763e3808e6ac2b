#include "arrays/formats.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/fp16.h"

enum { BLOCK_BYTES = 1 << 16, SCALE_BYTES = 2 };

typedef struct {
    flow flow;
    const input_file *file;
    grid grid;
    size_t capacity;           /* of the block, in rows */
    uint64_t first, next, end; /* rows: the block's first, the next to give, the block's end */
    uint8_t block[];           /* [capacity][width], or by column [width][capacity] */
} grid_reader;

static size_t row_bytes(const grid *g)
{
    return (size_t)g->width * g->bits / 8 + (g->type == GRID_SCALED ? SCALE_BYTES : 0);
}

static utter_status fill_block(grid_reader *r)
{
    const grid *g = &r->grid;
    const size_t rows = (size_t)MIN(r->capacity, g->rows - r->next);
    const size_t runs = g->by_column ? g->width : 1, step = row_bytes(g) / runs;
    for (size_t run = 0; run < runs; run++)
        TRY(input_file_read(r->file, g->offset + (run * g->rows + r->next) * step,
                            r->block + run * r->capacity * step, rows * step));
    r->first = r->next;
    r->end = r->next + rows;
    return UTTER_OK;
}

static uint64_t load(const uint8_t *bytes, int size, bool big_endian)
{
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

static int64_t extend_sign(uint64_t value, int bits)
{
    const uint64_t sign = (uint64_t)1 << (bits - 1);
    return (int64_t)((value ^ sign) - sign);
}

static double real_from_bits(uint64_t value, int bits)
{
    if (bits == 16) return f32_from_fp16((uint16_t)value);
    if (bits == 32) return (float_bits){ .bits = (uint32_t)value }.value;
    double wide;
    memcpy(&wide, &value, sizeof wide);
    return wide;
}

static double scaled_value(const uint8_t *row, int column, int bits)
{
    const unsigned byte = row[SCALE_BYTES + column * bits / 8];
    const unsigned value = byte >> (column * bits % 8) & ((1u << bits) - 1);
    return real_from_bits(load(row, SCALE_BYTES, false), 16) * (double)extend_sign(value, bits);
}

/* A double is exact for every value that passes the checks. */
static double value_at(const grid_reader *r, size_t row, int column)
{
    const grid *g = &r->grid;
    if (g->type == GRID_SCALED) return scaled_value(r->block + row * row_bytes(g), column, g->bits);
    const size_t index = g->by_column ? column * r->capacity + row : row * g->width + column;
    const uint64_t value = load(r->block + index * g->bits / 8, g->bits / 8, g->big_endian);
    if (g->type == GRID_FLOAT) return real_from_bits(value, g->bits);
    return g->type == GRID_SIGNED ? (double)extend_sign(value, g->bits) : (double)value;
}

static utter_status give_codes(const grid_reader *r, int32_t *codes)
{
    for (int column = 0; column < r->grid.width; column++) {
        const double value = value_at(r, (size_t)(r->next - r->first), column);
        if (value < INT32_MIN || value > INT32_MAX)
            return fail(UTTER_EFORMAT,
                        "%s has a code in frame %" PRIu64 " that does not fit 32 bits; check the "
                        "program that wrote it",
                        r->file->name, r->next);
        codes[column] = (int32_t)value;
    }
    return UTTER_OK;
}

static utter_status give_latents(const grid_reader *r, float *latents)
{
    for (int column = 0; column < r->grid.width; column++) {
        const double value = value_at(r, (size_t)(r->next - r->first), column);
        if (!(fabs(value) <= FLT_MAX))
            return fail(UTTER_EFORMAT,
                        "%s has a value in frame %" PRIu64 " that is NaN, infinite or too large "
                        "for f32; check the program that wrote it",
                        r->file->name, r->next);
        latents[column] = (float)value;
    }
    return UTTER_OK;
}

static utter_status read_grid(flow *f, void *rows, size_t wanted, size_t *count)
{
    grid_reader *r = (grid_reader *)f;
    const bool codes = grid_holds_codes(&r->grid);
    for (*count = 0; *count < wanted && r->next < r->grid.rows; ++*count, r->next++) {
        if (r->next == r->end) TRY(fill_block(r));
        void *row = (float *)rows + *count * f->width;
        TRY(codes ? give_codes(r, row) : give_latents(r, row));
    }
    return UTTER_OK;
}

utter_status flow_from_grid(flow **chain, const input_file *file, const grid *g)
{
    if (g->offset > file->size || g->rows > (file->size - g->offset) / row_bytes(g))
        return input_file_cut_short(file);
    if (g->offset + g->rows * row_bytes(g) < file->size)
        return fail(UTTER_EFORMAT, "%s is longer than its header says; save one array to a file",
                    file->name);

    const size_t capacity = (size_t)MIN(DIV_UP(BLOCK_BYTES, row_bytes(g)), g->rows);
    grid_reader *r = flow_append(chain, sizeof *r + capacity * row_bytes(g),
                                 (flow){ g->width, .read = read_grid });
    if (!r) return fail_memory();
    r->file = file;
    r->grid = *g;
    r->capacity = capacity;
    return UTTER_OK;
}
