/* Output rows t, t + d, t + 2 d and t + 3 d form a quad if t / d is a multiple of 4, for a dilation
 * d, counting from the start of the piece. Quads are the rows of the products.
 *
 * The first input of a quad serves only the point 0, and so only the first output. The last serves
 * only infinity, and the last output. All the others reach each output's rounding errors, so the
 * layer's lead and lag cover them. A step may then end anywhere, and no bit changes. */
#include "backends/cpu/winograd.h"

#include "backends/cpu/pack.h"

enum { TASK_QUADS = 4 * ROW_UNIT, MIXED_QUADS = 4, PASS_COLUMNS = 4 * TILE_COLUMNS };

/* ---- The forms ------------------------------------------------------------------------------- */

/* By r, the points between 0 and infinity: the sixteenths that make rounding errors grow least. */
static const int SIXTEENTHS[WINOGRAD_MOST_TAPS + 1][MIX_MOST_ROWS - 2] = {
    [3] = { 10, -10, 25, -25 },
    [4] = { 7, -12, 16, -22, 38 },
    [5] = { 8, -8, 16, -16, 32, -32 },
    [7] = { 7, -7, 13, -13, 20, -20, 38, -38 },
};

/* With fewer channels, mixing the rows costs what the products save. */
bool winograd_suits(const conv_shape *s, number_type type)
{
    return (type == TYPE_F32 || type == TYPE_Q16) && s->stride == 1 && !s->transposed &&
           !s->mirrored && !s->few_rows && (s->taps == 5 || s->taps % 4 == 3) &&
           MIN(s->inputs, s->outputs) >= (s->taps == 3 ? 96 : 64);
}

/* The coefficients of the product of x - p over all the points but one, from the lowest power. */
static void polynomial_with_roots(const double *points, int count, int except, double *c)
{
    memset(c, 0, MIX_MOST_ROWS * sizeof *c);
    c[0] = 1;
    for (int p = 0; p < count; p++)
        for (int i = count; p != except && i >= 0; i--)
            c[i] = (i ? c[i - 1] : 0) - points[p] * c[i];
}

/* Toom and Cook's construction, by Lagrange's polynomials. */
void winograd_form_for(conv_layer *layer, winograd_form *f)
{
    const int taps = layer->shape.taps;
    const int group = taps <= (layer->type == TYPE_F32 ? 7 : 5) ? taps : 4, finite = group + 2;
    *f = (winograd_form){ finite + 1, group, .zeros = group != taps };
    f->inputs.rows = f->outputs.rows = f->points;
    layer->lead = (2 + f->zeros) * layer->shape.dilation;
    layer->lag = 2 * layer->shape.dilation;

    double points[MIX_MOST_ROWS] = { 0 }, c[MIX_MOST_ROWS];
    for (int p = 1; p < finite; p++)
        points[p] = SIXTEENTHS[group][p - 1] / 16.0;
    for (int p = 0; p < f->points; p++) {
        polynomial_with_roots(points, finite, p, c);
        double value = 0;
        for (int i = finite; i >= 0; i--) {
            f->inputs.weights[i][p] = (float)c[i];
            value = value * points[p] + c[i];
        }
        for (int k = 0; p < finite && k < group; k++)
            f->taps[p][k] = (float)(pow(points[p], k) / value);
        for (int i = 0; p < finite && i < QUAD; i++)
            f->outputs.weights[p][i] = (float)pow(points[p], i);
    }
    f->taps[finite][group - 1] = f->outputs.weights[finite][QUAD - 1] = 1;
}

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct {
    const kernels *kernels;
    const op_job *job;
    const conv_layer *layer;
    const packed_conv *packed;
    const winograd_form *form;
    int64_t first_quad;
    int quads, quad_chunks, tile_chunks;
    int task_quads; /* the most quads in a task */
    int halo;       /* the quads after those that later groups of taps read */
    size_t block_stride, operand_words, mixed_stride;
    scratch scratch;
} winograd;

/* An odd number of lines spreads the rows over the sets of the cache. */
enum { PRODUCT_STRIDE = PASS_COLUMNS + BLOCK_WORDS };

/* A thread's scratch holds the products of one pass, a few mixed quads, and each point's operand.
 */
static size_t product_words(const winograd *w)
{
    return (size_t)w->form->points * w->task_quads * PRODUCT_STRIDE;
}

static size_t mixed_words(const winograd *w)
{
    return w->mixed_stride * w->form->points * MIXED_QUADS;
}

static operand operand_of(const winograd *w, float *memory, int point)
{
    word *words = (word *)memory + product_words(w) + mixed_words(w) + point * w->operand_words;
    return (operand){ words, w->block_stride, &words[w->packed->blocks * w->block_stride].f32 };
}

static int64_t first_row_of(const winograd *w, int64_t quad)
{
    const int dilation = w->layer->shape.dilation;
    return quad + quad / dilation * (QUAD - 1) * dilation;
}

static int64_t quad_of(const winograd *w, int64_t row)
{
    const int dilation = w->layer->shape.dilation;
    return row / dilation / QUAD * dilation + row % dilation;
}

/* Rows beyond this step's reach feed only outputs that it does not store, so zeros will do. */
static void mix_quad(const winograd *w, int64_t quad, float *out)
{
    const op_job *j = w->job;
    const conv_shape *s = &w->layer->shape;
    const int64_t lowest = MAX(0, j->first - j->op->reach.left);
    const int64_t end = MIN(j->in[0].length, j->first + j->rows + j->op->reach.right);
    int64_t row = first_row_of(w, quad) - s->pad_left - w->form->zeros * s->dilation;
    const float *rows[MIX_MOST_ROWS];
    for (int i = 0; i < w->form->points; i++, row += s->dilation)
        rows[i] = row >= lowest && row < end ? view_row(&j->in[0], row) : w->packed->zeros;
    w->kernels->mix_inputs(out, w->mixed_stride, rows, &w->form->inputs, s->inputs,
                           j->op->conv.slope);
}

static void convert_quads(const winograd *w, float *memory, int64_t quad, int quads)
{
    float *mixed = memory + product_words(w);
    const size_t quad_stride = w->form->points * w->mixed_stride;
    for (int first = 0; first < quads; first += MIXED_QUADS) {
        const int count = MIN(MIXED_QUADS, quads - first);
        for (int r = 0; r < count; r++)
            mix_quad(w, quad + first + r, mixed + r * quad_stride);
        for (int p = 0; p < w->form->points; p++)
            w->kernels->convert[w->layer->type](operand_at(operand_of(w, memory, p), first),
                                                mixed + p * w->mixed_stride, quad_stride, count,
                                                w->layer->shape.inputs, 1);
    }
}

static void multiply_points(const winograd *w, float *memory, int quads, int column, int columns)
{
    const int points = w->form->points;
    const packed_phase *phases = w->packed->phases;
    for (int point = 0; point < points; point++) {
        matmul_args p = packed_matmul(w->layer, &phases[point], column, columns);
        if (point + 1 < points && phases[point + 1].taps == p.taps)
            p.next_weights = packed_matmul(w->layer, &phases[point + 1], column, columns).weights;
        p.bias = w->packed->zeros;
        p.x = operand_of(w, memory, point);
        p.out = memory + (size_t)point * w->task_quads * PRODUCT_STRIDE;
        p.out_stride = PRODUCT_STRIDE;
        p.rows = quads;
        w->kernels->matmul[w->layer->type](&p);
    }
}

static void store_quad(const winograd *w, int64_t quad, const float *products, int column,
                       int columns)
{
    const op_job *j = w->job;
    mixed_quad q = { .bias = w->packed->bias + column, .scale = j->op->conv.scale };
    int64_t row = first_row_of(w, quad);
    for (int i = 0; i < QUAD; i++, row += w->layer->shape.dilation) {
        if (row < j->first || row >= j->first + j->rows) continue;
        q.out[i] = view_row(&j->out, row) + column;
        for (int n = 0; n < 2; n++)
            if (j->op->in[n + 1]) q.add[i][n] = view_row(&j->in[n + 1], row) + column;
    }
    w->kernels->mix_outputs(&q, products, (size_t)w->task_quads * PRODUCT_STRIDE, &w->form->outputs,
                            columns);
}

static void run_task(void *context, int task, int thread)
{
    const winograd *w = context;
    const int channels = w->job->op->channels;
    const int quad_chunk = task % w->quad_chunks, tile_chunk = task / w->quad_chunks;
    const int skipped = chunk_start(w->quads, ROW_UNIT / 2, w->quad_chunks, quad_chunk);
    const int quads = chunk_start(w->quads, ROW_UNIT / 2, w->quad_chunks, quad_chunk + 1) - skipped;
    const int end = chunk_start(channels, TILE_COLUMNS, w->tile_chunks, tile_chunk + 1);
    if (quads == 0) return;

    float *memory = (float *)scratch_of(&w->scratch, thread);
    convert_quads(w, memory, w->first_quad + skipped, quads + w->halo);
    for (int column = chunk_start(channels, TILE_COLUMNS, w->tile_chunks, tile_chunk); column < end;
         column += PASS_COLUMNS) {
        const int columns = MIN(PASS_COLUMNS, end - column);
        multiply_points(w, memory, quads, column, columns);
        for (int r = 0; r < quads; r++)
            store_quad(w, w->first_quad + skipped + r, memory + r * PRODUCT_STRIDE, column,
                       columns);
    }
}

/* Quads run backwards after each d rows but the fourth, so the ends are sought nearby. */
static void find_quads(winograd *w)
{
    const op_job *j = w->job;
    int64_t lowest = INT64_MAX, highest = 0;
    for (int i = 0; i < MIN(j->rows, w->layer->shape.dilation); i++) {
        lowest = MIN(lowest, quad_of(w, j->first + i));
        highest = MAX(highest, quad_of(w, j->first + j->rows - 1 - i));
    }
    w->first_quad = lowest;
    w->quads = (int)(highest + 1 - lowest);
}

utter_status cpu_winograd(cpu_backend *cpu, const op_job *j)
{
    winograd w = { &cpu->kernels, j, &j->op->conv.layer, .packed = j->op->conv.layer.packed };
    w.form = w.packed->winograd;
    find_quads(&w);
    const packed_phase *last = &w.packed->phases[w.form->points - 1];
    w.halo = last->tap_rows[last->taps - 1];
    thread_grid grid = { cpu->threads, 1 };
    if (w.quads < cpu->threads * TASK_QUADS * 3 / 4)
        grid = grid_for_product(cpu->threads, w.quads, DIV_UP(j->op->channels, TILE_COLUMNS),
                                last->taps);
    w.quad_chunks = ROUND_UP(MAX(1, w.quads / TASK_QUADS), grid.down);
    w.tile_chunks = grid.across;
    w.task_quads = DIV_UP(DIV_UP(w.quads, ROW_UNIT / 2), w.quad_chunks) * ROW_UNIT / 2;

    const size_t lines = (size_t)(w.task_quads + w.halo) | 1;
    w.block_stride = lines * BLOCK_WORDS;
    w.operand_words = w.packed->blocks * w.block_stride + ROUND_UP(lines, BLOCK_WORDS);
    w.mixed_stride = (DIV_UP(w.layer->shape.inputs, BLOCK_WORDS) | 1) * BLOCK_WORDS;
    const size_t words = product_words(&w) + mixed_words(&w) + w.form->points * w.operand_words +
                         ROW_SLACK * BLOCK_WORDS;
    TRY(cpu_scratch(cpu, 0, words * sizeof(word), &w.scratch));
    cpu_finish_job(cpu, j, w.quad_chunks * w.tile_chunks, run_task, &w);
    return UTTER_OK;
}
