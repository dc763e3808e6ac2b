#include "backends/cpu/pack.h"

#include <math.h>
#include <string.h>

#include "graph/blocks.h"

enum { NARROW_OUTPUTS = 2 };

/* ---- From the blocks of graph/blocks.h to the layout of kernels.h ---------------------------- */

static void pack_pairs(uint8_t *to, const uint8_t *codes)
{
    uint8_t pairs[BLOCK_WORDS][2]; /* One vector instruction interleaves the codes. */
    for (int i = 0; i < BLOCK_WORDS; i++) {
        pairs[i][0] = codes[i];
        pairs[i][1] = codes[i + BLOCK_WORDS];
    }
    for (int i = 0; i < BLOCK_WORDS; i++, to += 2 * TILE_COLUMNS)
        memcpy(to, pairs[i], 2);
}

static void pack_code_words(word *to, const uint8_t *codes, int words)
{
    for (int i = 0; i < words; i++, to += TILE_COLUMNS)
        memcpy(to, codes + i * sizeof *to, sizeof *to);
}

/* Block by block, so that each line of the tile is filled while the cache holds it. */
static inline bool pack_blocks(number_type type, word *tile, int first, int outputs,
                               const uint8_t *blocks, int count)
{
    const size_t size = type == TYPE_Q4 ? sizeof(q4_block) : sizeof(q8_block);
    bool finite = true;
    for (int b = 0; b < count; b++, tile += coded_block_words(type)) {
        const uint8_t *from = blocks + b * size;
        for (int column = first; column < first + outputs; column++, from += count * size) {
            uint16_t scale;
            memcpy(&scale, from, sizeof scale);
            finite &= fp16_is_finite(scale);
            tile[column / 2].q16[column % 2] = (int16_t)scale;
            if (type == TYPE_Q8)
                pack_pairs((uint8_t *)(tile + scale_words(type)) + 2 * column, from + sizeof scale);
            else
                pack_code_words(tile + scale_words(type) + column, from + sizeof scale, 4);
        }
    }
    return finite;
}

bool pack_coded_outputs(number_type type, word *tile, int first, int outputs, const void *blocks,
                        int count)
{
    /* A constant type unrolls the loops. */
    return type == TYPE_Q8 ? pack_blocks(TYPE_Q8, tile, first, outputs, blocks, count)
                           : pack_blocks(TYPE_Q4, tile, first, outputs, blocks, count);
}

void interleave_lines(number_type type, word *tile, int taps, int blocks)
{
    for (int tap = 0; tap < 2 * taps; tap++) { /* of both panels */
        word *end = tile + (tap + 1) * tap_words(type, blocks);
        for (word *lines = end - panel_words(1, blocks); lines < end; lines += 2 * PANEL) {
            word apart[2][PANEL];
            memcpy(apart, lines, sizeof apart);
            for (int o = 0; o < PANEL; o++) {
                lines[2 * o] = apart[0][o];
                lines[2 * o + 1] = apart[1][o];
            }
        }
    }
}

/* ---- Layers ---------------------------------------------------------------------------------- */

/* The weights of one phase. They come from `rows` if it is given; otherwise the weight of output o,
 * input i and tap k is at first[o * output_step + i * input_step + k * tap_step]. */
typedef struct {
    const kernels *kernels;
    const conv_layer *layer;
    const packed_conv *packed;
    const packed_phase *phase;
    const row_source *rows;
    const float *first;
    size_t output_step, input_step, tap_step;
    const float *tap_mix; /* If not NULL, tap k mixes the source's group first_group + k. */
    int first_group;
    scratch scratch;
} packing;

static void gather_tap(const packing *p, int output, int tap, float *restrict row)
{
    const int inputs = p->layer->shape.inputs;
    const float *taps = p->first + output * p->output_step;
    if (!p->tap_mix) {
        for (int i = 0; i < inputs; i++)
            row[i] = taps[i * p->input_step + tap * p->tap_step];
        return;
    }
    const winograd_form *form = p->packed->winograd;
    const int start = (p->first_group + tap) * form->group - form->zeros;
    memset(row, 0, inputs * sizeof *row);
    for (int k = start < 0; k < form->group; k++)
        for (int i = 0; p->tap_mix[k] != 0 && i < inputs; i++)
            row[i] += p->tap_mix[k] * taps[i * p->input_step + start + k];
}

/* Copies one output's weights as [tap][input], padded to whole blocks. Weights from p->rows are at
 * `read`. Training leaves denormals in dead channels, which would slow some CPUs a hundredfold. */
static void gather_output(const packing *p, int output, const float *read, int padded_inputs,
                          float *rows)
{
    const int inputs = p->layer->shape.inputs;
    for (int k = 0; k < p->phase->taps; k++, rows += padded_inputs) {
        if (!p->rows) gather_tap(p, output, k, rows);
        const float *values = p->rows ? read : rows;
        for (int i = 0; i < inputs; i++)
            rows[i] = fabsf(values[i]) < 1e-20f ? 0 : values[i];
        memset(rows + inputs, 0, (padded_inputs - inputs) * sizeof *rows);
    }
}

/* One scale serves all the taps of an output, so that the kernel applies it once. */
static float q16_scale(const float *rows, int taps, int padded_inputs)
{
    float largest = 0;
    for (int k = 0; k < taps; k++) {
        float lanes[BLOCK_WORDS] = { 0 }, squares = 0;
        for (int i = 0; i < padded_inputs; i += BLOCK_WORDS, rows += BLOCK_WORDS)
            for (int lane = 0; lane < BLOCK_WORDS; lane++)
                lanes[lane] += rows[lane] * rows[lane];
        for (int lane = 0; lane < BLOCK_WORDS; lane++)
            squares += lanes[lane];
        largest = MAX(largest, squares);
    }
    return sqrtf(largest + Q16_FLOOR) / Q16_NORM;
}

static void encode_block(number_type type, const float *restrict x, float factor, word *restrict to)
{
    const float *high = x + BLOCK_WORDS;
    for (int i = 0; type == TYPE_F32 && i < BLOCK_WORDS; i++)
        to[i].f32 = x[i];
    for (int i = 0; type == TYPE_BF16 && i < BLOCK_WORDS; i++)
        to[i].bits = bf16_from_f32(x[i]) | bf16_from_f32(high[i]) << 16;
    for (int i = 0; type == TYPE_Q16 && i < BLOCK_WORDS; i++)
        to[i].bits = q16_from_f32(x[i] * factor) | q16_from_f32(high[i] * factor) << 16;
}

static void pack_words(const packing *p, int o, const float *read, float *rows)
{
    const number_type type = p->layer->type;
    const int taps = p->phase->taps, blocks = p->packed->blocks, width = block_channels(type);
    gather_output(p, o, read, blocks * width, rows);
    const float scale = type == TYPE_Q16 ? q16_scale(rows, taps, blocks * width) : 1;
    p->phase->scales[o] = scale;

    const int step = p->packed->narrow ? 1 : PANEL;
    word *to = p->phase->weights + (size_t)(o - o % step) * taps * blocks * BLOCK_WORDS + o % step;
    for (int b = 0; b < taps * blocks; b++) {
        word block[BLOCK_WORDS];
        encode_block(type, rows + b * width, 1 / scale, block);
        for (int i = 0; i < BLOCK_WORDS; i++, to += step)
            *to = block[i];
    }
}

/* One scale serves all of an output's rotated weights. */
static float int8_scale(number_type type, const float *x, int count)
{
    const float scale = (largest_size(x, count) + BYTES_FLOOR) / INT8_MAX;
    float squared = Q16_FLOOR;
    for (int i = 0; type == TYPE_SHORT_INT8 && i < count; i += BLOCK_VALUES) {
        const float own = short_scale_squared(x + i);
        squared = MAX(squared, own);
    }
    return MAX(sqrtf(squared), scale);
}

/* Rounds a run of 32 values, and returns the sum of the codes. `zero` is added to each. */
static int32_t round_to_bytes(uint8_t *restrict to, const float *x, float factor, uint8_t zero)
{
    int32_t total = 0;
    for (int i = 0; i < BLOCK_VALUES; i++) {
        const int16_t code = (int16_t)q16_from_f32(x[i] * factor);
        to[i] = (uint8_t)(code + zero);
        total += code;
    }
    return total;
}

static void pack_int8(const packing *p, int o, const float *read, float *rows)
{
    const number_type type = p->packed->type;
    const int taps = p->phase->taps, blocks = p->packed->blocks;
    const int inputs = blocks * block_channels(type);
    const int rotated = rotated_channels(type, p->layer->shape.inputs);
    gather_output(p, o, read, inputs, rows);
    p->kernels->rotate(rows, (size_t)taps * inputs, rotated);
    const float scale = int8_scale(type, rows, taps * inputs);
    p->phase->scales[o] = scale / (float)rotated;

    const bool is_short = type == TYPE_SHORT_INT8;
    const int step = is_short ? TILE_COLUMNS : PANEL;
    word *to = p->phase->weights + o % step +
               (o - o % step) * tile_words(type, taps, blocks) / TILE_COLUMNS;
    for (int k = 0; k < taps; k++) {
        word *offset = to;
        int32_t total = 0;
        to += is_short ? 0 : PANEL;
        for (int i = 0; i < inputs; i += BLOCK_VALUES, rows += BLOCK_VALUES) {
            uint8_t codes[BLOCK_VALUES];
            total += round_to_bytes(codes, rows, 1 / scale, is_short ? 128 : 0);
            for (int at = 0; at < BLOCK_VALUES; at += sizeof *to, to += step)
                memcpy(to, codes + at, sizeof *to);
        }
        if (!is_short) offset->bits = (uint32_t)total * (uint32_t)-128;
    }
}

/* Rounds the rows of one tile to blocks. A scale that overflows is caught when the blocks are
 * packed. */
static void round_to_blocks(const packing *p, int outputs, const float *read, float *row,
                            void *blocks)
{
    const int count = p->packed->blocks;
    for (int o = 0; o < outputs; o++, read += p->layer->shape.inputs) {
        gather_output(p, o, read, count * BLOCK_VALUES, row);
        (void)(p->layer->type == TYPE_Q4 ? q4_from_f32((q4_block *)blocks + o * count, row, count)
                                         : q8_from_f32((q8_block *)blocks + o * count, row, count));
    }
}

/* A thread's scratch, in floats: one output's padded values, a tile's rows as they were read, and a
 * tile's blocks. */
typedef struct {
    size_t row, read, blocks;
} scratch_sizes;

static scratch_sizes sizes_for(const packing *p)
{
    const number_type type = p->packed->type;
    const size_t blocks = p->packed->blocks;
    const bool reads_values = p->rows && !(is_blocked(type) && p->rows->read_blocks);
    return (scratch_sizes){ p->phase->taps * blocks * block_channels(type),
                            reads_values ? (size_t)TILE_COLUMNS * p->layer->shape.inputs : 0,
                            is_blocked(type)
                                ? TILE_COLUMNS * blocks * sizeof(q8_block) / sizeof(float)
                                : 0 };
}

static utter_status pack_tile(void *context, int tile, int thread)
{
    const packing *p = context;
    const number_type type = p->layer->type;
    const int first = tile * TILE_COLUMNS;
    const int outputs = MIN(TILE_COLUMNS, p->layer->shape.outputs - first);
    const scratch_sizes sizes = sizes_for(p);
    float *row = (float *)scratch_of(&p->scratch, thread), *read = row + sizes.row;
    void *blocks = read + sizes.read;
    if (sizes.read) TRY(p->rows->read(p->rows->user, first, outputs, read));
    const int taps = p->phase->taps;
    word *to = p->phase->weights + tile * tile_words(p->packed->type, taps, p->packed->blocks);
    if (!is_blocked(type)) {
        for (int o = first; o < first + outputs; o++, read += sizes.read / TILE_COLUMNS)
            (type == TYPE_INT8 ? pack_int8 : pack_words)(p, o, read, row);
        if (p->kernels->interleaved & TYPE_BIT(type))
            interleave_lines(type, to, taps, p->packed->blocks);
        return UTTER_OK;
    }

    if (sizes.read)
        round_to_blocks(p, outputs, read, row, blocks);
    else
        TRY(p->rows->read_blocks(p->rows->user, first, outputs, blocks));
    if (pack_coded_outputs(type, to, 0, outputs, blocks, p->packed->blocks)) return UTTER_OK;
    return fail(UTTER_EFORMAT, "the model has weights that are not numbers, or are too large for "
                               "8 bits; get its files again");
}

/* Finds which taps a phase has, where they lie in the source and which rows they read. */
static void describe_phase(const conv_shape *s, int index, packed_phase *phase, packing *p)
{
    const winograd_form *form = p->packed->winograd;
    if (form) {
        p->tap_mix = form->taps[index];
        p->first_group = index == 0 && form->zeros; /* The point 0 takes a group's first tap. */
        for (int group = p->first_group; group * form->group < s->taps; group++)
            phase->tap_rows[phase->taps++] = group * s->dilation; /* in quads */
    }
    if (!s->transposed) {
        for (int k = 0; !p->tap_mix && k < s->taps; k++)
            phase->tap_rows[phase->taps++] = k * s->dilation;
        p->output_step = (size_t)s->inputs * s->taps;
        p->input_step = s->taps;
        p->tap_step = 1;
        return;
    }
    const int first_tap = (index + s->pad_left) % s->stride;
    for (int k = first_tap; k < s->taps; k += s->stride)
        phase->tap_rows[phase->taps++] = (index + s->pad_left - k) / s->stride + conv_reach(s).left;
    p->first += first_tap;
    p->output_step = s->taps;
    p->input_step = (size_t)s->outputs * s->taps;
    p->tap_step = s->stride;
}

static utter_status fill_phase(cpu_backend *cpu, int tiles, packing *p)
{
    const scratch_sizes sizes = sizes_for(p);
    const size_t floats = sizes.row + sizes.read + sizes.blocks;
    TRY(cpu_scratch(cpu, 0, floats * sizeof(float) + 1, &p->scratch));
    if (p->rows && p->rows->prepare) TRY(p->rows->prepare(p->rows->user));
    return parallel_try(cpu->team, tiles, pack_tile, p);
}

static utter_status pack_phase(cpu_backend *cpu, packed_phase *phase, int index, packing *p)
{
    const number_type type = p->packed->type;
    p->phase = phase;
    describe_phase(&p->layer->shape, index, phase, p);

    const int tiles = DIV_UP(p->layer->shape.outputs, TILE_COLUMNS);
    const size_t words = tiles * tile_words(type, phase->taps, p->packed->blocks);
    const size_t bytes = (words + (size_t)tiles * TILE_COLUMNS) * sizeof(word);
    const uint64_t label = PACKING_VERSION << 16 | type << 8 | !!p->tap_mix << 7 | phase->taps;
    weight_store *store = cpu->interface.store;
    phase->weights = arena_alloc(&cpu->weights, bytes);
    if (!phase->weights) return fail_memory();
    phase->scales = &phase->weights[words].f32;
    phase->label = label;
    phase->bytes = bytes;
    if (store && store->read(store, label, phase->weights, bytes, cpu->team)) return UTTER_OK;

    return fill_phase(cpu, tiles, p);
}

utter_status pack_offer(backend *b, const conv_layer *layer, weight_store *store)
{
    (void)b;
    const packed_conv *packed = layer->packed;
    for (const packed_phase *p = packed->phases; p < packed->phases + packed->phase_count; p++)
        store->keep(store, p->label, p->weights, p->bytes);
    return UTTER_OK;
}

number_type pack_type(const cpu_backend *cpu, type_set allowed, const conv_shape *shape)
{
    if (shape->outputs <= NARROW_OUTPUTS) return TYPE_F32;
    /* With long kernels and many channels, q16 in Winograd's form is faster than short int8. */
    if (cpu->kernels.int8_form == TYPE_SHORT_INT8 && allowed & TYPE_BIT(TYPE_Q16) &&
        winograd_suits(shape, TYPE_Q16) && shape->taps >= 7 && shape->inputs >= 96)
        allowed &= ~TYPE_BIT(TYPE_INT8);
    return cpu_fastest_type(cpu->level, allowed, shape->inputs);
}

static utter_status pack(cpu_backend *cpu, conv_layer *layer, type_set allowed,
                         const row_source *rows, const float *weight, const float *bias)
{
    const conv_shape *s = &layer->shape;
    const bool narrow = s->outputs <= NARROW_OUTPUTS;
    layer->type = pack_type(cpu, allowed, s);
    layer->lead = layer->lag = 0;
    winograd_form *winograd = NULL;
    if (winograd_suits(s, layer->type)) {
        if (!(winograd = arena_alloc(&cpu->weights, sizeof *winograd))) return fail_memory();
        winograd_form_for(layer, winograd);
    }

    const int phases = winograd ? winograd->points : s->transposed ? s->stride : 1;
    const size_t outputs = ROUND_UP(s->outputs, TILE_COLUMNS);
    const size_t zeros = winograd ? MAX(outputs, (size_t)s->inputs) : 0;
    packed_conv *packed =
        arena_alloc(&cpu->weights, sizeof *packed + phases * sizeof(packed_phase));
    float *biases = arena_alloc(&cpu->weights, (outputs + zeros) * sizeof(float));
    if (!packed || !biases) return fail_memory();
    if (bias) memcpy(biases, bias, s->outputs * sizeof(float));

    packed->bias = biases;
    packed->zeros = biases + outputs;
    packed->winograd = winograd;
    packed->narrow = narrow;
    packed->phase_count = phases;
    packed->type = layer->type == TYPE_INT8 ? cpu->kernels.int8_form : layer->type;
    packed->blocks = DIV_UP(s->inputs, block_channels(packed->type));
    layer->packed = packed;
    for (int i = 0; i < phases; i++) {
        packing p = { &cpu->kernels, layer, packed, .rows = rows, .first = weight };
        TRY(pack_phase(cpu, &packed->phases[i], i, &p));
    }
    weight_store *store = cpu->interface.store;
    return store ? pack_offer(&cpu->interface, layer, store) : UTTER_OK;
}

utter_status pack_conv(cpu_backend *cpu, conv_layer *layer, type_set allowed, const float *weight,
                       const float *bias)
{
    return pack(cpu, layer, allowed, NULL, weight, bias);
}

utter_status pack_linear(cpu_backend *cpu, conv_layer *layer, type_set allowed,
                         const row_source *weight, const float *bias)
{
    return pack(cpu, layer, allowed, weight, NULL, bias);
}
