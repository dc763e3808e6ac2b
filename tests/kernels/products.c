/* The conversions and the matrix kernels. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "backends/cpu/pack.h"
#include "graph/blocks.h"
#include "kernels/check.h"

/* One channel of a block, without its scale; `step` is the distance between the block's words. */
static double decode(number_type type, const word *block, size_t step, int channel)
{
    const word w = block[(type == TYPE_INT8 ? channel / 4 : channel % BLOCK_WORDS) * step];
    if (type == TYPE_INT8) return w.bytes[channel % 4];
    const int bits = channel / BLOCK_WORDS;
    return type == TYPE_F32   ? w.f32
           : type == TYPE_Q16 ? (float)w.q16[bits]
                              : f32_from_bf16(w.bits >> (16 * bits));
}

static bool has_byte_blocks(number_type type)
{
    return type == TYPE_Q4 || type == TYPE_SHORT_INT8;
}

static double code_at(const word *block, int channel)
{
    const word w = block[channel / 4];
    return w.bytes[channel % 4];
}

static double activation_at(number_type type, operand x, int row, int channel)
{
    const int width = block_channels(type);
    const word *block = operand_at(x, row).words + channel / width * x.block_stride;
    if (type == TYPE_INT8) {
        const word w = block[channel % width / 4];
        return (w.unsigned_bytes[channel % 4] - 128.0) * x.scales[row];
    }
    if (has_byte_blocks(type)) return code_at(block, channel % width) * block[BYTES_SCALE].f32;
    if (type == TYPE_Q8) type = TYPE_Q16;
    return decode(type, block, 1, channel % width) * (type == TYPE_Q16 ? x.scales[row] : 1);
}

static operand new_operand(checker *c, int rows, int blocks, int slack)
{
    const size_t block_stride = (size_t)rows * BLOCK_WORDS;
    return (operand){ (word *)guarded_floats(c, blocks * block_stride + slack * BLOCK_WORDS, 1),
                      block_stride, guarded_floats(c, rows, 1) };
}

/* Turns a level's signed int8 activations into the definition's, or back. */
static void flip_signs(const checker *c, number_type type, operand x, int blocks)
{
    for (size_t i = 0; type == TYPE_INT8 && c->tested->signed_int8 && i < blocks * x.block_stride;
         i++)
        x.words[i].bits ^= 0x80808080;
}

enum { MOST_CHANNELS = 128 };

/* Output i of rotate_fn, as a sum over the matrix's row. */
static double rotated_at(const float *x, int i, int width)
{
    double sum = 0;
    for (int j = 0; j < width; j++)
        sum += x[i - i % width + j] * rotation_sign(j) * (__builtin_parity(i & j) ? -1.0 : 1.0);
    return sum;
}

void check_rotate(checker *c)
{
    for (int width = 32; width <= 64; width *= 2, free_arrays()) {
        float x[3 * 64], *rotated = guarded_floats(c, 3 * width, 1);
        memcpy(x, rotated, 3 * width * sizeof *x);
        c->tested->rotate(rotated, 3 * width, width);
        for (int i = 0; i < 3 * width; i++)
            check_close(c, rotated[i], rotated_at(x, i, width), 6 * width * FLT_EPSILON, "rotate");
    }
}

/* The values that a row's codes stand for, in whole blocks. */
static void find_exact_row(number_type type, double *exact, const float *x, int channels,
                           float slope)
{
    float padded[MOST_CHANNELS] = { 0 };
    for (int i = 0; i < channels; i++)
        padded[i] = x[i] < 0 ? x[i] * slope : x[i];
    for (int i = 0; i < ROUND_UP(channels, block_channels(type)); i++)
        exact[i] = type == TYPE_INT8 || type == TYPE_SHORT_INT8
                       ? rotated_at(padded, i, rotated_channels(type, channels))
                       : padded[i];
}

static void check_converted_row(checker *c, number_type type, operand got, operand defined, int row,
                                const double *want, int channels)
{
    const int padded = ROUND_UP(channels, block_channels(type));
    double squares = Q16_FLOOR, top = 0;
    for (int i = 0; i < padded; i++) {
        squares += want[i] * want[i];
        top = fmax(top, fabs(want[i]));
    }
    const double step =
        type == TYPE_Q16 ? sqrt(squares) / Q16_NORM : (top + BYTES_FLOOR) / INT8_MAX;
    if (has_scales(type))
        check_close(c, got.scales[row], step, step * (channels + 4) * FLT_EPSILON, "a row's scale");

    for (int i = 0; i < padded; i++) {
        /* Half a step, and for q16 the rounding of a product that may reach 2^15. */
        const double bound = type == TYPE_F32    ? 0
                             : type == TYPE_BF16 ? fabs(want[i]) / 256
                                                 : 0.51 * step;
        const double value = activation_at(type, got, row, i);
        check_close(c, value, want[i], bound, "convert %s, %d channels", TYPE_NAMES[type],
                    channels);
        check_close(c, value, activation_at(type, defined, row, i),
                    has_scales(type) ? 2 * bound : 0, "convert %s against C, %d channels",
                    TYPE_NAMES[type], channels);
    }
}

static double block_step(number_type type, const double *x)
{
    double top = 0, squares[2] = { 0 };
    for (int i = 0; i < BLOCK_VALUES; i++) {
        top = fmax(top, fmax(fabs(x[i]), type == TYPE_Q4 ? 0 : fabs(x[i] + x[i ^ 1])));
        squares[i / 2 % 2] += x[i] * x[i];
    }
    if (type == TYPE_Q4) return (top + BYTES_FLOOR) / INT8_MAX;
    return hypot(fmax(top / INT8_MAX, sqrt(fmax(squares[0], squares[1])) / SHORT_NORM),
                 sqrt((double)Q16_FLOOR));
}

static void check_byte_block(checker *c, number_type type, const word *block, const double *want)
{
    const double step = block_step(type, want);
    /* A rotation has five levels of adds, and a norm 16 terms. */
    const int roundings = type == TYPE_Q4 ? 3 : 24;
    check_close(c, block[BYTES_SCALE].f32, step, roundings * FLT_EPSILON * step, "a block's step");
    int totals[2] = { 0 };
    for (int i = 0; i < BLOCK_VALUES; i++) {
        totals[i / 2 % 2] += (int)code_at(block, i);
        check_close(c, code_at(block, i), want[i] / step, 0.501, "convert %s", TYPE_NAMES[type]);
    }
    if (type == TYPE_Q4)
        check_close(c, block[BYTES_OFFSET].f32 - ROUNDER, -8 * (totals[0] + totals[1]), 0,
                    "a block's offset");
    for (int half = 0; type != TYPE_Q4 && half < 2; half++)
        check_close(c, (uint16_t)(block[BYTES_OFFSET].q16[half] + 128 * totals[half]), 0, 0,
                    "a half's offset");
}

static void check_keeps_nan(checker *c, number_type type, operand to, float *x, int channels)
{
    const int at = random_between(c, 0, channels - 1);
    x[at] = NAN;
    c->tested->convert[type](to, x, channels, 1, channels, 1);
    check_close(c, !!isnan(activation_at(type, to, 0, at)), 1, 0, "%s keeps NaN", TYPE_NAMES[type]);
}

void check_convert(checker *c, number_type type)
{
    static const float sizes[] = { 1, 1e-6f, 1e6f, 0, 1e-25f }, slopes[] = { 1, 0.1f, 0 };
    for (int channels = 1; channels <= 100; channels++, free_arrays()) {
        const int rows = random_between(c, 1, 35), stride = channels + random_between(c, 0, 3);
        const int blocks = DIV_UP(channels, block_channels(type));
        const float slope = slopes[channels % COUNT_OF(slopes)];
        float *x =
            guarded_floats(c, (rows - 1) * stride + channels, sizes[channels % COUNT_OF(sizes)]);
        x[channels / 2] *= 1e4f; /* One channel takes the whole of a row's range. */

        const operand got = new_operand(c, rows, blocks, 0),
                      defined = new_operand(c, rows, blocks, 0);
        c->tested->convert[type](got, x, stride, rows, channels, slope);
        flip_signs(c, type, got, blocks);
        c->definition->convert[type](defined, x, stride, rows, channels, slope);
        for (int r = 0; r < rows; r++) {
            double want[MOST_CHANNELS];
            find_exact_row(type, want, x + r * stride, channels, slope);
            if (!has_byte_blocks(type))
                check_converted_row(c, type, got, defined, r, want, channels);
            for (int b = 0; has_byte_blocks(type) && b < blocks; b++)
                check_byte_block(c, type, operand_at(got, r).words + b * got.block_stride,
                                 want + b * BLOCK_VALUES);
        }
        check_keeps_nan(c, type, got, x, channels);
    }
}

typedef struct {
    number_type type;
    bool narrow;
    matmul_args p;
    int tap_rows[CONV_MAX_TAPS];
    float *coded; /* of the coded types: the weights' values, [output][tap][input] */
} problem;

/* Weights for one tap of one output. For q16 they copy a row of x, so that the dot product of the
 * two is as large as the format allows. */
static void fill_tap(const problem *q, word *to, size_t step, int row)
{
    for (int b = 0; b < q->p.blocks; b++)
        for (int i = 0; i < BLOCK_WORDS; i++)
            if (!q->p.half_block || i < BLOCK_WORDS / 2)
                to[(b * BLOCK_WORDS + i) * step] =
                    operand_at(q->p.x, row).words[b * q->p.x.block_stride + i];
    for (int i = 0; q->type == TYPE_INT8 && i < 4 * q->p.blocks * BLOCK_WORDS; i++)
        to[-PANEL].bits -= (uint32_t)(128 * to[i / 4 * step].bytes[i % 4]);
}

static const word *weights_of(const problem *q, int column, int tap)
{
    const matmul_args *p = &q->p;
    if (q->narrow) return p->weights + ((size_t)column * p->taps + tap) * p->blocks * BLOCK_WORDS;
    return p->weights + (column / PANEL * p->taps + tap + 1) * tap_words(q->type, p->blocks) -
           panel_words(1, p->blocks) + column % PANEL;
}

/* Any codes, with scales of either sign from fp16 subnormals up. Every third block has only the
 * lowest or the highest code, which gives the largest sums. */
static void fill_coded(checker *c, problem *q, int output)
{
    const int blocks = q->p.blocks, lowest = q->type == TYPE_Q4 ? -8 : -128;
    word *tile = (word *)q->p.weights + output / TILE_COLUMNS * tile_words(q->type, 1, blocks);
    for (int b = 0; b < blocks; b++, tile += coded_block_words(q->type)) {
        const uint16_t step = (uint16_t)(random_between(c, 0, 0x3000) | (output % 2) << 15);
        q8_block eight = { step, { 0 } };
        q4_block four = { step, { 0 } };
        for (int i = 0; i < BLOCK_VALUES; i++) {
            const int extreme = output % 2 ? lowest : -lowest - 1;
            const int code = (output + b) % 3 ? random_between(c, lowest, -lowest - 1) : extreme;
            eight.codes[i] = (int8_t)code;
            four.codes[i % 16] |= (uint8_t)(((code + 8) & 15) << (i / 16 * 4));
            q->coded[(output * blocks + b) * BLOCK_VALUES + i] = (float)code * f32_from_fp16(step);
        }
        pack_coded_outputs(q->type, tile, output % TILE_COLUMNS, 1,
                           q->type == TYPE_Q4 ? (void *)&four : &eight, 1);
    }
}

/* An output copies rows of x, or in every third block has one pair of the largest codes. Those give
 * the largest sums of a half and of a pair. */
static void fill_short(checker *c, problem *q, int output, int input_rows)
{
    const matmul_args *p = &q->p;
    word *to = (word *)p->weights +
               output / TILE_COLUMNS * tile_words(q->type, p->taps, p->blocks) +
               output % TILE_COLUMNS;
    float *value = q->coded + (size_t)output * p->taps * p->blocks * BLOCK_VALUES;
    for (int b = 0; b < p->taps * p->blocks; b++, to += coded_block_words(q->type)) {
        const word *x = operand_at(p->x, random_between(c, 0, MIN(input_rows - 1, 5))).words +
                        b % p->blocks * p->x.block_stride;
        for (int i = 0; i < BLOCK_VALUES; i++) {
            const int code = (output + b) % 3 ? (int)code_at(x, i) : i < 2 ? INT8_MAX : 0;
            to[i / 4 * TILE_COLUMNS].unsigned_bytes[i % 4] = (uint8_t)(code + 128);
            *value++ = (float)code * p->weight_scales[output];
        }
    }
}

static void make_problem(checker *c, problem *q, int rows, int columns, int taps, int blocks)
{
    const int dilation = random_between(c, 1, 3), input_rows = rows + (taps - 1) * dilation;
    const int channels = blocks * block_channels(q->type);
    const int padded = q->narrow ? columns : ROUND_UP(columns, TILE_COLUMNS);
    const size_t words = padded * tile_words(q->type, taps, blocks) / TILE_COLUMNS;
    for (int k = 0; k < taps; k++)
        q->tap_rows[k] = k * dilation;
    q->p = (matmul_args){
        .x = new_operand(c, input_rows, blocks, ROW_SLACK),
        .tap_rows = q->tap_rows,
        .taps = taps,
        .blocks = blocks,
        .half_block = q->type == TYPE_INT8 && blocks == 1 && rows % 2,
        .weights = (word *)guarded_floats(c, words, 0),
        .weight_scales = guarded_floats(c, padded, 1e-4f),
        .bias = guarded_floats(c, padded, 1),
        .scale = 1,
        .out = guarded_floats(c, (size_t)rows * columns, 1),
        .out_stride = columns,
        .rows = rows,
        .columns = columns,
    };
    memset((word *)q->p.weights, 0, words * sizeof(word)); /* As q16, -0.0 would overflow a sum. */
    float *x = guarded_floats(c, (size_t)input_rows * channels, 1);
    for (int i = 0; i < channels && rows % 2 == 0; i++) /* A flat row gives the largest sums. */
        x[i] = x[0];
    for (int r = 1; r < MIN(3, rows); r++) /* And a lone spike gives the largest activations. */
        x[r * channels + random_between(c, 0, channels - 1)] = r % 2 ? 1e4f : -1e4f;
    for (int i = 0; i < channels && rows > 3; i++) /* This row rotates into a lone pair. */
        x[3 * channels + i] = i % 2 ? 0 : rotation_sign(i % block_channels(q->type));
    c->definition->convert[q->type](q->p.x, x, channels, input_rows, channels, 1);
    if (is_coded(q->type)) q->coded = guarded_floats(c, (size_t)columns * taps * channels, 0);
    for (int o = 0; is_blocked(q->type) && o < columns; o++)
        fill_coded(c, q, o);
    for (int o = 0; q->type == TYPE_SHORT_INT8 && o < columns; o++)
        fill_short(c, q, o, input_rows);
    for (int o = 0; !q->coded && o < columns; o++)
        for (int k = 0; k < taps; k++)
            fill_tap(q, (word *)weights_of(q, o, k), q->narrow ? 1 : PANEL,
                     random_between(c, 0, input_rows - 1));
}

static double weight_at(const problem *q, int column, int tap, int input)
{
    const int width = block_channels(q->type);
    if (q->coded) return q->coded[(column * q->p.taps + tap) * q->p.blocks * width + input];
    const size_t step = q->narrow ? 1 : PANEL;
    const word *block = weights_of(q, column, tap) + input / width * BLOCK_WORDS * step;
    return decode(q->type, block, step, input % width) *
           (has_scales(q->type) ? q->p.weight_scales[column] : 1);
}

/* The result in double precision, and the sum of its terms' sizes. */
static double expected(const problem *q, int row, int column, double *size)
{
    const matmul_args *p = &q->p;
    double sum = p->bias[column];
    *size = fabs(sum);
    for (int k = 0; k < p->taps; k++) {
        for (int i = 0; i < p->blocks * block_channels(q->type); i++) {
            const double term =
                activation_at(q->type, p->x, row + p->tap_rows[k], i) * weight_at(q, column, k, i);
            sum += term;
            *size += fabs(term);
        }
    }
    for (int i = 0; i < 2; i++) {
        const double term = p->add[i].data ? p->add[i].data[row * p->add[i].stride + column] : 0;
        sum += term;
        *size += fabs(term);
    }
    return sum * p->scale;
}

static matmul_fn *kernel_for(const kernels *k, const problem *q)
{
    return q->narrow ? k->matmul_narrow : k->matmul[q->type];
}

/* A row computed alone has the very bits that it has in company. */
static void check_row_alone(checker *c, const problem *q, int row)
{
    matmul_args alone = q->p;
    alone.x = operand_at(alone.x, row);
    alone.rows = 1;
    alone.out = guarded_floats(c, alone.columns, 1);
    for (int i = 0; i < 2; i++)
        if (alone.add[i].data) alone.add[i].data += row * alone.add[i].stride;
    kernel_for(c->tested, q)(&alone);
    for (int o = 0; o < alone.columns; o++)
        check_close(c, alone.out[o], q->p.out[row * q->p.out_stride + o], 0, "%s row alone",
                    TYPE_NAMES[q->type]);
}

/* The same problem, with its weights in the order of the tested level. */
static problem with_own_weights(checker *c, const problem *q)
{
    problem own = *q;
    if (!(c->tested->interleaved & TYPE_BIT(q->type))) return own;
    const size_t words = tile_words(q->type, q->p.taps, q->p.blocks);
    const int tiles = DIV_UP(q->p.columns, TILE_COLUMNS);
    word *weights = (word *)guarded_floats(c, tiles * words, 0);
    own.p.weights = memcpy(weights, q->p.weights, tiles * words * sizeof *weights);
    for (int i = 0; i < tiles; i++)
        interleave_lines(q->type, weights + i * words, q->p.taps, q->p.blocks);
    return own;
}

static void check_problem(checker *c, const problem *q)
{
    const matmul_args *p = &q->p;
    const problem own = with_own_weights(c, q);
    flip_signs(c, q->type, p->x, p->blocks);
    kernel_for(c->tested, q)(&own.p);
    check_row_alone(c, &own, random_between(c, 0, p->rows - 1));
    flip_signs(c, q->type, p->x, p->blocks);

    matmul_args defined = *p;
    defined.out = guarded_floats(c, p->rows * p->out_stride, 1);
    kernel_for(c->definition, q)(&defined);

    const int terms = p->taps * p->blocks * block_channels(q->type) + 6;
    for (int i = 0; i < p->rows * p->columns; i++) {
        double size;
        const double want = expected(q, i / p->columns, i % p->columns, &size);
        const double bound = terms * FLT_EPSILON * size; /* It holds for any order of summing. */
        check_close(c, p->out[i], want, bound, "matmul %s, %d x %d", TYPE_NAMES[q->type], p->rows,
                    p->columns);
        check_close(c, p->out[i], defined.out[i], 2 * bound, "matmul %s against C",
                    TYPE_NAMES[q->type]);
    }
}

void check_matmul(checker *c, number_type type, bool narrow)
{
    /* Every number of rows up to two of the tallest tile, and of columns up to two tiles. */
    for (int i = 1; i <= 2 * 67; i++, free_arrays()) {
        const int rows = i <= 67 ? i : random_between(c, 1, 13);
        const int wide = i % 4 == 0 ? i % 11 * TILE_COLUMNS : 0; /* several streams or pairs */
        const int columns = narrow ? 1 + i % 2 : wide + (i <= 67 ? 32 + i % 3 : i - 67);
        problem q = { .type = type, .narrow = narrow };
        const int taps = is_blocked(type) ? 1 : random_between(c, 1, 3);
        make_problem(c, &q, rows, columns, taps, random_between(c, 1, 2));
        if (i % 3) q.p.add[0] = (addend){ guarded_floats(c, rows * columns, 1), columns };
        if (i % 4 < 2) q.p.add[1] = (addend){ guarded_floats(c, columns, 1), 0 };
        q.p.next_weights = i % 7 ? NULL : (word *)guarded_floats(c, 0, 0); /* It is never read. */
        q.p.scale = i % 5 ? 1 : 1.0f / 3;
        check_problem(c, &q);
    }
}

typedef struct {
    const kernels *kernels;
    const problem *problem;
    const float *input;
} timing;

static void run_matmul(const void *context)
{
    const timing *t = context;
    kernel_for(t->kernels, t->problem)(&t->problem->p);
}

static void run_convert(const void *context)
{
    const timing *t = context;
    const matmul_args *p = &t->problem->p;
    t->kernels->convert[t->problem->type](p->x, t->input, p->columns, p->rows, p->columns, 0.1f);
}

/* With the weights in cache, so this is the kernel's own limit and not the memory's. */
static void time_coded(checker *c, number_type type)
{
    enum { INPUTS = 1024, OUTPUTS = 256 };
    static const int row_counts[] = { 1, 2, 4, 16, 48 };
    for (const int *rows = row_counts; rows < row_counts + COUNT_OF(row_counts); rows++) {
        problem q = { .type = type };
        make_problem(c, &q, *rows, OUTPUTS, 1, INPUTS / block_channels(type));
        char name[64];
        snprintf(name, sizeof name, "matmul %s %d rows", TYPE_NAMES[type], *rows);
        report_time(c, name, "GFLOP/s", 2.0 * *rows * INPUTS * OUTPUTS, run_matmul,
                    &(timing){ c->tested, &q, NULL });
        free_arrays();
    }
}

void time_matmul(checker *c, number_type type)
{
    if (is_coded(type) || type == TYPE_INT8) time_coded(c, type);
    if (is_blocked(type)) return;
    static const struct {
        int channels, taps, rows;
    } shapes[] = { { 32, 3, 384 }, { 32, 7, 384 }, { 64, 5, 192 }, { 128, 5, 96 }, { 256, 5, 96 } };
    char name[64];
    for (size_t i = 0; i < COUNT_OF(shapes); i++, free_arrays()) {
        const int channels = shapes[i].channels, taps = shapes[i].taps, rows = shapes[i].rows;
        if (channels < block_channels(type)) continue;
        problem q = { .type = type };
        make_problem(c, &q, rows, channels, taps, channels / block_channels(type));
        const timing t = { c->tested, &q, guarded_floats(c, rows * channels, 1) };
        q.p.add[0] = (addend){ t.input, channels };

        snprintf(name, sizeof name, "matmul %s %dch k%d", TYPE_NAMES[type], channels, taps);
        report_time(c, name, "GFLOP/s", 2.0 * rows * channels * channels * taps, run_matmul, &t);
        snprintf(name, sizeof name, "convert %s %dch", TYPE_NAMES[type], channels);
        if (i % 3 == 0) report_time(c, name, "Gvalue/s", rows * channels, run_convert, &t);
    }
    if (type != TYPE_F32) return;
    problem q = { .type = type, .narrow = true };
    make_problem(c, &q, 384, 1, 7, 2);
    report_time(c, "matmul_narrow 32ch k7", "GFLOP/s", 2.0 * 384 * 32 * 7, run_matmul,
                &(timing){ c->tested, &q, NULL });
    free_arrays();
}
