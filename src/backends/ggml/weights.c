/* Weights, on their way to the device and, for an op that it lacks, back to the CPU. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/ggml/device.h"
#include "graph/blocks.h"

enum { MATRIX_VERSION = 0x6701 }; /* in the labels of stored matrices; the CPU's are far below */

/* ggml has no 16-bit integers. fp16 keeps as many bits as q16 does in a wide layer. */
static const enum ggml_type GGML_TYPES[TYPE_COUNT] = {
    [TYPE_F32] = GGML_TYPE_F32, [TYPE_Q16] = GGML_TYPE_F16, [TYPE_BF16] = GGML_TYPE_BF16,
    [TYPE_Q8] = GGML_TYPE_Q8_0, [TYPE_Q4] = GGML_TYPE_Q4_0,
};

/* ---- Placing --------------------------------------------------------------------------------- */

/* Drivers limit the number of buffers, so weights share chunks, which grow with the model. */
static utter_status place_weights(device *d, int group, size_t bytes, place *out)
{
    enum { LEAST_CHUNK = 1 << 20, MOST_CHUNK = 256 << 20 };
    while (COUNT_IN(weight_group, d->groups) <= group)
        TRY(buffer_append(&d->groups, &(weight_group){ 0 }, sizeof(weight_group)));
    weight_group *g = ITEMS(weight_group, d->groups) + group;
    bytes = ROUND_UP(bytes, d->alignment);
    place *next = &g->unused;
    if (!next->buffer || next->offset + bytes > ggml_backend_buffer_get_size(next->buffer)) {
        const size_t usual = MAX(LEAST_CHUNK, MIN(MOST_CHUNK, g->bytes / 8));
        ggml_backend_buffer_t chunk;
        TRY(buffer_reserve(&g->chunks, sizeof(void *)));
        TRY(gpu_buffer_new(d, MAX(bytes, usual), &chunk));
        ggml_backend_buffer_set_usage(chunk, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
        buffer_append(&g->chunks, &chunk, sizeof(void *));
        g->bytes += MAX(bytes, usual);
        *out = (place){ chunk, 0 };
        if (bytes >= usual) return UTTER_OK;
        *next = *out;
    }
    *out = *next;
    next->offset += bytes;
    return UTTER_OK;
}

void gpu_unload(device *d, int group)
{
    if (group >= COUNT_IN(weight_group, d->groups)) return;
    weight_group *g = ITEMS(weight_group, d->groups) + group;
    for (int i = 0; i < COUNT_IN(void *, g->chunks); i++)
        gpu_buffer_free(d, ITEMS(ggml_backend_buffer_t, g->chunks)[i]);
    buffer_free(&g->chunks);
    *g = (weight_group){ 0 };
}

utter_status gpu_load_values(device *d, const float *values, size_t count, const float **out)
{
    const size_t bytes = count * sizeof *values;
    region *r = arena_alloc(&d->host_weights, sizeof *r);
    char *host = arena_alloc(&d->host_weights, bytes);
    if (!r || !host) return fail_memory();
    *r = (region){ d->values, .host = host, .bytes = bytes, .life = UNTIL_RELEASED };
    TRY(place_weights(d, 0, bytes, &r->place));
    d->values = r;
    *out = memcpy(host, values, bytes);
    gpu_upload(d, host, bytes);
    return UTTER_OK;
}

utter_status gpu_times_pi(device *d, const float *values, const float **out)
{
    region *r = (region *)gpu_region_of(d, values);
    const float *all = (const float *)r->host;
    if (!r->times_pi) {
        float *scaled = malloc(r->bytes);
        if (!scaled) return fail_memory();
        for (size_t i = 0; i < r->bytes / sizeof *all; i++)
            scaled[i] = (float)(M_PI * all[i]);
        const utter_status status =
            gpu_load_values(d, scaled, r->bytes / sizeof *all, &r->times_pi);
        free(scaled);
        TRY(status);
    }
    *out = r->times_pi + (values - all);
    return UTTER_OK;
}

/* ---- Matrices -------------------------------------------------------------------------------- */

/* Only CUDA multiplies bf16 faster than fp16 that is summed in f32. INT8 has no form in ggml, so
 * alone it gives way to the nearest type that the layer can have. */
number_type gpu_fastest_type(const backend *b, type_set allowed, const conv_shape *s)
{
    enum { NARROW_OUTPUTS = 2 };
    const device *d = (const device *)b;
    if (s->outputs <= NARROW_OUTPUTS) return TYPE_F32;
    if (allowed == TYPE_BIT(TYPE_INT8))
        return s->taps == 1 && s->stride == 1 && !s->transposed ? TYPE_Q8 : TYPE_Q16;
    if (allowed & TYPE_BIT(TYPE_Q4)) return TYPE_Q4;
    if (allowed & TYPE_BIT(TYPE_Q8)) return TYPE_Q8;
    if (allowed & TYPE_BIT(TYPE_BF16) && d->is_cuda) return TYPE_BF16;
    if (allowed & TYPE_BIT(TYPE_Q16)) return TYPE_Q16;
    return allowed & TYPE_BIT(TYPE_F32) ? TYPE_F32 : TYPE_BF16;
}

enum { ROWS_PER_TASK = 32 };

typedef struct {
    const row_source *source;
    const node *matrix;
    number_type type;
    char *rows;
    size_t inputs; /* of a source's row; the matrix's are padded to whole blocks */
    float *values; /* for each thread, a padded row and then a task's rows as they were read */
} encoding;

/* Checks a row's fp16 numbers: its values, or the scales that start its blocks. */
static bool fp16_row_is_finite(const node *matrix, const char *row)
{
    bool finite = true;
    for (const char *at = row; at < row + matrix->nb[1]; at += matrix->nb[0]) {
        uint16_t bits;
        memcpy(&bits, at, sizeof bits);
        finite &= fp16_is_finite(bits);
    }
    return finite;
}

static void encode_values(number_type type, const float *values, size_t count, void *to)
{
    if (type == TYPE_F32) memcpy(to, values, count * sizeof *values);
    if (type == TYPE_BF16) ggml_fp32_to_bf16_row_ref(values, to, (int64_t)count);
    for (size_t i = 0; type == TYPE_Q16 && i < count; i++)
        ((uint16_t *)to)[i] = fp16_from_f32(values[i]);
    if (type == TYPE_Q8) q8_from_f32(to, values, count / BLOCK_VALUES);
    if (type == TYPE_Q4) q4_from_f32(to, values, count / BLOCK_VALUES);
}

static utter_status encode_rows(void *context, int task, int thread)
{
    const encoding *e = context;
    const size_t width = e->matrix->ne[0], bytes = e->matrix->nb[1];
    const int first = task * ROWS_PER_TASK;
    const int count = (int)MIN(ROWS_PER_TASK, e->matrix->ne[1] - first);
    char *to = e->rows + first * bytes;
    if (is_blocked(e->type) && e->source->read_blocks) {
        TRY(e->source->read_blocks(e->source->user, first, count, to));
    } else {
        float *padded = e->values + thread * width * (1 + ROWS_PER_TASK), *read = padded + width;
        TRY(e->source->read(e->source->user, first, count, read));
        for (int row = 0; row < count; row++, read += e->inputs)
            encode_values(e->type, memcpy(padded, read, e->inputs * sizeof *read), width,
                          to + row * bytes);
    }
    for (int row = 0; e->type != TYPE_F32 && e->type != TYPE_BF16 && row < count; row++)
        if (!fp16_row_is_finite(e->matrix, to + row * bytes))
            return fail(UTTER_EFORMAT, "the model has weights that are not numbers, or are too "
                                       "large for this precision; get its files again, or use f32");
    return UTTER_OK;
}

static uint64_t label_of(number_type type)
{
    return (uint64_t)MATRIX_VERSION << 16 | type << 8;
}

utter_status gpu_offer(const conv_layer *layer, weight_store *store)
{
    const node *matrix = ((const device_conv *)layer->packed)->matrix;
    const size_t bytes = ggml_nbytes(matrix);
    void *rows = malloc(bytes);
    if (!rows) return fail_memory();
    ggml_backend_tensor_get(matrix, rows, 0, bytes);
    store->keep(store, label_of(layer->type), rows, bytes);
    free(rows);
    return UTTER_OK;
}

static utter_status encode_matrix(device *d, thread_team *team, encoding *e)
{
    if (!e->rows || !e->values) return fail_memory();
    const size_t bytes = ggml_nbytes(e->matrix);
    const uint64_t label = label_of(e->type);
    weight_store *store = d->interface.store;
    if (store && store->read(store, label, e->rows, bytes, team)) return UTTER_OK;

    if (e->source->prepare) TRY(e->source->prepare(e->source->user));
    TRY(parallel_try(team, (int)DIV_UP(e->matrix->ne[1], ROWS_PER_TASK), encode_rows, e));
    if (store) store->keep(store, label, e->rows, bytes);
    return UTTER_OK;
}

static utter_status fill_matrix(device *d, node *matrix, const conv_layer *layer,
                                const row_source *source)
{
    const size_t bytes = ggml_nbytes(matrix);
    encoding e = { source, matrix, layer->type, malloc(bytes),
                   .inputs = (size_t)window_taps(&layer->shape) * layer->shape.inputs };
    e.values = calloc(d->threads * matrix->ne[0], (1 + ROWS_PER_TASK) * sizeof(float));
    thread_team *team = d->cpu->team;
    const int solo = team_enter(team);
    const utter_status status = encode_matrix(d, team, &e);
    team_leave(team, solo);
    if (status == UTTER_OK) ggml_backend_tensor_set(matrix, e.rows, 0, bytes);
    free(e.rows);
    free(e.values);
    return status;
}

static bool is_all_zeros(const float *values, int count)
{
    for (int i = 0; values && i < count; i++)
        if (values[i] != 0) return false;
    return true;
}

static utter_status load_matrix(device *d, conv_layer *layer, type_set allowed,
                                const row_source *weight, const float *bias, bool is_linear)
{
    const conv_shape *s = &layer->shape;
    device_conv *conv = arena_alloc(&d->host_weights, sizeof *conv);
    if (!conv) return fail_memory();
    layer->packed = conv;
    layer->type = gpu_fastest_type(&d->interface, conv->allowed = allowed, s);
    /* CUDA would widen fp16 anew in each call of many rows, and a convolution has no other calls.
     */
    if (d->is_cuda && layer->type == TYPE_Q16 && !is_linear) layer->type = TYPE_F32;
    conv->may_round = (allowed & ~TYPE_BIT(TYPE_INT8)) != TYPE_BIT(TYPE_F32);
    ask_most_rows(layer); /* for the CPU back end, should it have to run the layer */

    const enum ggml_type type = GGML_TYPES[layer->type];
    const int64_t width = ROUND_UP((int64_t)window_taps(s) * s->inputs, ggml_blck_size(type));
    const int64_t rows = (int64_t)s->outputs * (s->transposed ? s->stride : 1);
    conv->matrix = gpu_node_in(&conv->room, type, width, rows);
    place at;
    TRY(place_weights(d, d->interface.group,
                      ggml_backend_buft_get_alloc_size(d->memory_type, conv->matrix), &at));
    TRY(fill_matrix(d, gpu_node_at(conv->matrix, at), layer, weight));
    if (is_all_zeros(bias, s->outputs)) return UTTER_OK;
    return gpu_load_values(d, bias, s->outputs, &conv->bias);
}

utter_status gpu_load_linear(device *d, conv_layer *layer, type_set allowed,
                             const row_source *weight, const float *bias)
{
    return load_matrix(d, layer, allowed, weight, bias, true);
}

/* Where a matrix's weight is in PyTorch's order; -1 for a tap that its phase lacks. */
static ptrdiff_t source_index(const conv_shape *s, int row, int column)
{
    const int input = column % s->inputs, position = column / s->inputs;
    if (!s->transposed) return ((ptrdiff_t)row * s->inputs + input) * s->taps + position;
    const int tap = row / s->outputs + (window_taps(s) - 1 - position) * s->stride;
    return tap < s->taps ? ((ptrdiff_t)input * s->outputs + row % s->outputs) * s->taps + tap : -1;
}

typedef struct {
    const conv_shape *shape;
    const float *weight;
} torch_conv;

static utter_status read_conv_rows(const void *user, int first, int count, float *values)
{
    const torch_conv *c = user;
    for (int row = first; row < first + count; row++) {
        for (int column = 0; column < window_taps(c->shape) * c->shape->inputs; column++) {
            const ptrdiff_t index = source_index(c->shape, row, column);
            *values++ = index < 0 ? 0 : c->weight[index];
        }
    }
    return UTTER_OK;
}

utter_status gpu_load_conv(device *d, conv_layer *layer, type_set allowed, const float *weight,
                           const float *bias)
{
    const row_source rows = { &(torch_conv){ &layer->shape, weight }, .read = read_conv_rows };
    return load_matrix(d, layer, allowed, &rows, bias, false);
}

/* ---- Back to the CPU ------------------------------------------------------------------------- */

typedef struct {
    const node *matrix;
    char *rows;
} fetched;

static const void *fetched_row(const fetched *f, int row)
{
    return f->rows + row * f->matrix->nb[1];
}

static utter_status read_fetched(const void *user, int first, int count, void *blocks)
{
    const fetched *f = user;
    memcpy(blocks, fetched_row(f, first), count * f->matrix->nb[1]);
    return UTTER_OK;
}

static utter_status load_floats(device *d, device_conv *conv, const fetched *f, conv_layer *layer)
{
    const conv_shape *s = &layer->shape;
    const int width = (int)f->matrix->ne[0];
    float *row = malloc((width + (size_t)s->inputs * s->outputs * s->taps) * sizeof *row);
    if (!row) return fail_memory();
    float *weight = row + width;
    for (int r = 0; r < f->matrix->ne[1]; r++) {
        if (f->matrix->type == GGML_TYPE_F32)
            memcpy(row, fetched_row(f, r), width * sizeof *row);
        else
            ggml_get_type_traits(f->matrix->type)->to_float(fetched_row(f, r), row, width);
        for (int column = 0; column < width; column++) {
            const ptrdiff_t index = source_index(s, r, column);
            if (index >= 0) weight[index] = row[column];
        }
    }
    const utter_status status = d->cpu->load_conv(d->cpu, layer, conv->allowed, weight, conv->bias);
    free(row);
    return status;
}

utter_status gpu_layer_on_cpu(device *d, const conv_layer *layer, conv_layer *out)
{
    device_conv *conv = (device_conv *)layer->packed;
    *out = conv->on_cpu;
    if (out->packed) return UTTER_OK;

    fetched f = { conv->matrix, malloc(ggml_nbytes(conv->matrix)) };
    if (!f.rows) return fail_memory();
    ggml_backend_tensor_get(conv->matrix, f.rows, 0, ggml_nbytes(conv->matrix));
    out->shape = layer->shape;
    const row_source blocks = { &f, .read_blocks = read_fetched };
    const utter_status status =
        is_blocked(layer->type)
            ? d->cpu->load_linear(d->cpu, out, TYPE_BIT(layer->type), &blocks, conv->bias)
            : load_floats(d, conv, &f, out);
    free(f.rows);
    if (status == UTTER_OK) conv->on_cpu = *out;
    return status;
}
