/* Output rows t and t + dilation form a pair if t / dilation is even, counting from the start of
 * the piece. Pairs are the rows of the five products. Either output of a pair depends only on its
 * own window and the row that the leading zero meets, so a step may end between the two. */
#include "backends/cpu/winograd.h"

#include "backends/cpu/pack.h"

/* With fewer channels, mixing the rows costs what the products save. */
enum { FEWEST_CHANNELS = 96 };

enum { TASK_PAIRS = 4 * ROW_UNIT, MIXED_ROWS = 8 };

const float WINOGRAD_TAP_MIX[WINOGRAD_POINTS][WINOGRAD_GROUP] = {
    { 0.5f, 0, 0, 0 },
    { -0.5f, -0.5f, -0.5f, -0.5f },
    { -1.0f / 6, 1.0f / 6, -1.0f / 6, 1.0f / 6 },
    { 1.0f / 6, 2.0f / 6, 4.0f / 6, 8.0f / 6 },
    { 0, 0, 0, 1 },
};

/* A weighted sum of four successive inputs or products, from the one at `first`. */
typedef struct {
    int first;
    float weights[MIX_TERMS];
} mixture;

static const mixture INPUT_MIX[WINOGRAD_POINTS] = {
    { 0, { 2, -1, -2, 1 } }, { 0, { 0, -2, -1, 1 } }, { 0, { 0, 2, -3, 1 } },
    { 0, { 0, -1, 0, 1 } },  { 1, { 2, -1, -2, 1 } },
};
static const mixture OUTPUT_MIX[2] = { { 0, { 1, 1, 1, 1 } }, { 1, { 1, -1, 2, 1 } } };

enum { BIASED_POINT = 1 }; /* Both outputs take this point's product once. */

bool winograd_suits(const conv_layer *layer)
{
    const conv_shape *s = &layer->shape;
    return (layer->type == TYPE_F32 || layer->type == TYPE_Q16) && s->stride == 1 &&
           !s->transposed && !s->mirrored && s->taps % WINOGRAD_GROUP == WINOGRAD_GROUP - 1 &&
           MIN(s->inputs, s->outputs) >= FEWEST_CHANNELS;
}

typedef struct {
    const kernels *kernels;
    const op_job *job;
    const conv_layer *layer;
    const packed_conv *packed;
    int64_t first_pair;
    int pairs, pair_chunks, tiles, tile_chunks;
    int task_pairs; /* the most pairs in a task */
    size_t block_stride, product_stride;
    scratch scratch;
} winograd;

static int64_t first_row_of(const winograd *w, int64_t pair)
{
    const int dilation = w->layer->shape.dilation;
    return pair + pair / dilation * dilation;
}

static int64_t pair_of(const winograd *w, int64_t row)
{
    const int dilation = w->layer->shape.dilation;
    return row / dilation / 2 * dilation + row % dilation;
}

/* Rows beyond this step's reach feed only outputs that it does not store, so zeros will do. */
static void mix_inputs(const winograd *w, int point, int64_t pair, float *out)
{
    const op_job *j = w->job;
    const conv_shape *s = &w->layer->shape;
    const mixture *m = &INPUT_MIX[point];
    const int64_t lowest = MAX(0, j->first - j->op->reach.left);
    const int64_t end = MIN(j->in[0].length, j->first + j->rows + j->op->reach.right);
    int64_t row = first_row_of(w, pair) - j->op->reach.left + m->first * s->dilation;
    const float *rows[MIX_TERMS];
    for (int i = 0; i < MIX_TERMS; i++, row += s->dilation)
        rows[i] = m->weights[i] != 0 && row >= lowest && row < end ? view_row(&j->in[0], row)
                                                                   : w->packed->zeros;
    w->kernels->mix(out, rows, m->weights, s->inputs, j->op->conv.slope);
}

static void convert_point(const winograd *w, int point, operand x, int64_t pair, int pairs,
                          float *mixed)
{
    const int inputs = w->layer->shape.inputs, stride = ROUND_UP(inputs, BLOCK_WORDS);
    const int *tap_rows = w->packed->phases[point].tap_rows;
    const int end = pairs + tap_rows[w->packed->phases[point].taps - 1];
    for (int first = tap_rows[0]; first < end; first += MIXED_ROWS) {
        const int count = MIN(MIXED_ROWS, end - first);
        for (int r = 0; r < count; r++)
            mix_inputs(w, point, pair + first + r, mixed + r * stride);
        w->kernels->convert[w->layer->type](operand_at(x, first), mixed, stride, count, inputs, 1);
    }
}

static void store_row(const winograd *w, int64_t row, const mixture *m, const float *products,
                      int column, int columns)
{
    const op_job *j = w->job;
    const float *zeros = w->packed->zeros, *rows[MIX_TERMS];
    for (int i = 0, point = m->first; i < MIX_TERMS; i++, point++)
        rows[i] = w->packed->phases[point].taps
                      ? products + (size_t)point * w->task_pairs * w->product_stride
                      : zeros;
    float *out = view_row(&j->out, row) + column;
    w->kernels->mix(out, rows, m->weights, columns, 1);

    const float scale = j->op->conv.scale;
    if (!j->op->in[1] && !j->op->in[2] && scale == 1) return;
    rows[0] = out;
    rows[3] = zeros;
    for (int i = 1; i <= 2; i++)
        rows[i] = j->op->in[i] ? view_row(&j->in[i], row) + column : zeros;
    w->kernels->mix(out, rows, (float[]){ scale, scale, scale, 0 }, columns, 1);
}

/* A thread's scratch holds the five products, a few mixed rows, and one point's operand. */
static size_t product_words(const winograd *w)
{
    return (size_t)WINOGRAD_POINTS * w->task_pairs * w->product_stride;
}

static size_t mixed_words(const winograd *w)
{
    return (size_t)MIXED_ROWS * ROUND_UP(w->layer->shape.inputs, BLOCK_WORDS);
}

static void run_task(void *context, int task, int thread)
{
    const winograd *w = context;
    const op_job *j = w->job;
    const int pair_chunk = task % w->pair_chunks, tile_chunk = task / w->pair_chunks;
    const int skipped = chunk_start(w->pairs, ROW_UNIT, w->pair_chunks, pair_chunk);
    const int pairs = chunk_start(w->pairs, ROW_UNIT, w->pair_chunks, pair_chunk + 1) - skipped;
    const int column = chunk_start(j->op->channels, TILE_COLUMNS, w->tile_chunks, tile_chunk);
    const int columns =
        chunk_start(j->op->channels, TILE_COLUMNS, w->tile_chunks, tile_chunk + 1) - column;

    float *products = (float *)scratch_of(&w->scratch, thread);
    float *mixed = products + product_words(w);
    word *words = (word *)(mixed + mixed_words(w));
    const operand x = { words, w->block_stride, &words[w->packed->blocks * w->block_stride].f32 };
    for (int point = 0; point < WINOGRAD_POINTS; point++) {
        if (w->packed->phases[point].taps == 0) continue;
        convert_point(w, point, x, w->first_pair + skipped, pairs, mixed);
        matmul_args p = packed_matmul(w->layer, &w->packed->phases[point], column, columns);
        if (point != BIASED_POINT) p.bias = w->packed->zeros;
        p.x = x;
        p.out = products + (size_t)point * w->task_pairs * w->product_stride;
        p.out_stride = w->product_stride;
        p.rows = pairs;
        w->kernels->matmul[w->layer->type](&p);
    }
    for (int r = 0; r < pairs; r++) {
        int64_t row = first_row_of(w, w->first_pair + skipped + r);
        for (int i = 0; i < 2; i++, row += w->layer->shape.dilation)
            if (row >= j->first && row < j->first + j->rows)
                store_row(w, row, &OUTPUT_MIX[i], products + r * w->product_stride, column,
                          columns);
    }
}

/* Pairs run backwards at the start of each second half, so the ends are sought nearby. */
static void find_pairs(winograd *w)
{
    const op_job *j = w->job;
    int64_t lowest = INT64_MAX, highest = 0;
    for (int i = 0; i < MIN(j->rows, w->layer->shape.dilation); i++) {
        lowest = MIN(lowest, pair_of(w, j->first + i));
        highest = MAX(highest, pair_of(w, j->first + j->rows - 1 - i));
    }
    w->first_pair = lowest;
    w->pairs = (int)(highest + 1 - lowest);
}

utter_status cpu_winograd(cpu_backend *cpu, const op_job *j)
{
    winograd w = { &cpu->kernels, j, &j->op->conv.layer, .packed = j->op->conv.layer.packed };
    find_pairs(&w);
    w.tiles = DIV_UP(j->op->channels, TILE_COLUMNS);
    const packed_phase *last = &w.packed->phases[WINOGRAD_POINTS - 1];
    thread_grid grid = { cpu->threads, 1 };
    if (w.pairs < cpu->threads * TASK_PAIRS / 2)
        grid = grid_for_product(cpu->threads, w.pairs, w.tiles, last->taps);
    w.pair_chunks = ROUND_UP(MAX(1, w.pairs / TASK_PAIRS), grid.down);
    w.tile_chunks = grid.across;
    w.task_pairs = DIV_UP(DIV_UP(w.pairs, ROW_UNIT), w.pair_chunks) * ROW_UNIT;

    /* Odd numbers of lines spread the rows over the sets of the cache. */
    const size_t lines = (size_t)(w.task_pairs + last->tap_rows[last->taps - 1]) | 1;
    w.block_stride = lines * BLOCK_WORDS;
    w.product_stride = (size_t)DIV_UP(w.tiles, w.tile_chunks) * TILE_COLUMNS + BLOCK_WORDS;
    const size_t words = product_words(&w) + mixed_words(&w) + w.packed->blocks * w.block_stride +
                         lines + ROW_SLACK * BLOCK_WORDS;
    TRY(cpu_scratch(cpu, 0, words * sizeof(word), &w.scratch));
    cpu_finish_job(cpu, j, w.pair_chunks * w.tile_chunks, run_task, &w);
    return UTTER_OK;
}
