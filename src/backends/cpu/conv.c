/* Convolutions and linear layers. A task converts the input rows that it needs into its thread's
 * scratch, with the activation and the padding, and multiplies them while they are in cache. An
 * activation of the outputs likewise finds them in the scratch. */
#include <string.h>

#include "backends/cpu/pack.h"

/* Small tasks keep the converted rows in L1, and let a thread that is ahead help one that is
 * behind. But a task needs enough rows to repay its pass over the weights: with fewer than that,
 * threads divide the weights instead. */
enum { OPERAND_BYTES = 12 << 10, FEWEST_ROWS = 4 * ROW_UNIT, MOST_ROWS = 16 * ROW_UNIT };

/* Weights of more than this many bytes come from beyond L2 in every task, which then takes more
 * rows. */
enum { LARGE_WEIGHTS = 4 << 20 };

enum { PRODUCTS_PER_GRAIN = 1 << 17 };

/* The outputs that wait in L2 for their activation. */
enum { PASS_VALUES = 24 << 10 };

/* Rows here are the matmul's: a transposed convolution has one for each `up` rows of output. A
 * strided one splits its input rows into `down` planes, in each of which they are adjacent. */
typedef struct {
    const cpu_backend *cpu;
    const op_job *job;
    const packed_conv *packed;
    op_reach reach;
    int rows, row_chunks;
    int phase_tiles, tiles, tile_chunks; /* a tile is TILE_COLUMNS outputs of one phase */
    int plane_rows;
    size_t block_stride;
    int pass_columns; /* the outputs that are activated at a time */
    size_t sums_at;   /* those outputs' place in a thread's scratch, in words */
    scratch scratch;  /* The shared region has the chunk of rows that each thread has converted. */
} convolution;

static void zero_rows(operand x, int rows, int blocks)
{
    for (int b = 0; b < blocks; b++)
        memset(x.words + b * x.block_stride, 0, (size_t)rows * BLOCK_WORDS * sizeof(word));
    memset(x.scales, 0, rows * sizeof(float));
}

/* Converts `rows` input rows, every down-th from `start`. */
static void convert_rows(const convolution *c, operand x, int64_t start, int rows)
{
    const tensor *op = c->job->op;
    const view *in = &c->job->in[0];
    c->cpu->kernels.convert[c->packed->type](x, view_row(in, start), in->stride * c->reach.down,
                                             rows, op->conv.layer.shape.inputs, op->conv.slope);
}

/* Fills the padding: the rows that lie outside the piece. */
static void pad_rows(const convolution *c, operand x, int64_t start, int rows)
{
    const conv_shape *s = &c->job->op->conv.layer.shape;
    const int64_t length = c->job->in[0].length;
    const int64_t last = MAX(length - 1, MAX(s->pad_left, s->pad_right));
    zero_rows(x, rows, c->packed->blocks);
    for (int r = 0; s->mirrored && r < rows; r++, start += c->reach.down) {
        const int64_t image = start < 0 ? -start : MIN(start, 2 * last - start);
        if (image < length) convert_rows(c, operand_at(x, r), image, 1);
    }
}

static void convert_plane(const convolution *c, operand x, int64_t start, int64_t end)
{
    const view *in = &c->job->in[0];
    const int down = c->reach.down;
    const int rows = (int)DIV_UP(MAX(0, end - start), down);
    const int before = (int)MIN(rows, DIV_UP(MAX(0, -start), down));
    const int inside = (int)MIN(rows, DIV_UP(MAX(0, in->length - start), down)) - before;
    const int after = before + inside;

    if (before) pad_rows(c, x, start, before);
    if (inside) convert_rows(c, operand_at(x, before), start + before * down, inside);
    if (after < rows) pad_rows(c, operand_at(x, after), start + after * down, rows - after);
}

static void matmul_phase(const convolution *c, operand x, int64_t first, int rows, int index,
                         int column, int end_column)
{
    const op_job *j = c->job;
    const packed_phase *phase = &c->packed->phases[index];
    const int up = c->reach.up, down = c->reach.down;
    const int64_t row = first * up + index;

    int tap_rows[CONV_MAX_TAPS];
    for (int k = 0; k < phase->taps; k++)
        tap_rows[k] = phase->tap_rows[k] % down * c->plane_rows + phase->tap_rows[k] / down;

    const int columns = MIN(end_column, j->op->channels) - column;
    matmul_args p = packed_matmul(&j->op->conv.layer, phase, column, columns);
    p.x = x;
    p.tap_rows = tap_rows;
    p.scale = j->op->conv.scale;
    p.out = view_row(&j->out, row) + column;
    p.out_stride = j->out.stride * up;
    p.rows = rows;
    for (int i = 0; i < 2; i++)
        if (j->op->in[i + 1])
            p.add[i] = (addend){ view_row(&j->in[i + 1], row) + column,
                                 (ptrdiff_t)j->in[i + 1].stride * up };

    const kernels *k = &c->cpu->kernels;
    (c->packed->narrow ? k->matmul_narrow : k->matmul[c->packed->type])(&p);
}

/* The second half of a gate's outputs multiplies the first. */
static void matmul_and_activate(const convolution *c, operand x, int64_t first, int rows,
                                int column, int end_column)
{
    const tensor *op = c->job->op;
    const kernels *k = &c->cpu->kernels;
    const int halves = activation_arity(op->conv.then);
    const size_t stride = (size_t)halves * c->pass_columns + BLOCK_WORDS;
    float *sums = &x.words[c->sums_at].f32;
    for (; column < end_column; column += c->pass_columns) {
        const int columns = MIN(c->pass_columns, end_column - column);
        for (int half = 0; half < halves; half++) {
            matmul_args p = packed_matmul(&op->conv.layer, c->packed->phases,
                                          half * op->channels + column, columns);
            p.x = x;
            p.out = sums + half * columns;
            p.out_stride = stride;
            p.rows = rows;
            k->matmul[c->packed->type](&p);
        }
        for (int r = 0; r < rows; r++)
            k->activate(view_row(&c->job->out, first + r) + column, sums + r * stride, columns,
                        op->conv.then);
    }
}

static void run_task(void *context, int task, int thread)
{
    const convolution *c = context;
    const int row_chunk = task % c->row_chunks, tile_chunk = task / c->row_chunks;
    const int row = chunk_start(c->rows, ROW_UNIT, c->row_chunks, row_chunk);
    const int rows = chunk_start(c->rows, ROW_UNIT, c->row_chunks, row_chunk + 1) - row;
    const int64_t first = c->job->first / c->reach.up + row;

    word *words = (word *)scratch_of(&c->scratch, thread);
    const operand x = { words, c->block_stride, &words[c->packed->blocks * c->block_stride].f32 };
    const int64_t start = first * c->reach.down - c->reach.left;
    const int64_t end = (first + rows - 1) * c->reach.down + c->reach.right + 1;
    int *converted = (int *)(c->scratch.shared + thread * CACHE_LINE);
    for (int plane = 0; (c->tile_chunks == 1 || *converted != row_chunk) && plane < c->reach.down;
         plane++)
        convert_plane(c, operand_at(x, plane * c->plane_rows), start + plane, end);
    *converted = row_chunk;

    const int end_tile = chunk_start(c->tiles, 1, c->tile_chunks, tile_chunk + 1);
    for (int tile = chunk_start(c->tiles, 1, c->tile_chunks, tile_chunk); tile < end_tile;) {
        const int phase = tile / c->phase_tiles, from = tile % c->phase_tiles;
        const int to = MIN(c->phase_tiles, from + end_tile - tile);
        if (c->job->op->conv.then.kind == ACT_NONE)
            matmul_phase(c, x, first, rows, phase, from * TILE_COLUMNS, to * TILE_COLUMNS);
        else
            matmul_and_activate(c, x, first, rows, from * TILE_COLUMNS, to * TILE_COLUMNS);
        tile += to - from;
    }
}

/* With a large matrix, one slow core would hold up the others. But a share of the weights must
 * be long enough to stream. */
static int shares_of_weights(const convolution *c, int threads)
{
    enum { OUTPUTS_PER_ROW = 32, SHARE_WEIGHTS = 1 << 20 };
    const conv_shape *s = &c->job->op->conv.layer.shape;
    const int outputs = MAX(SHARE_WEIGHTS / s->inputs, c->rows * OUTPUTS_PER_ROW);
    return MAX(1, s->outputs / threads / MAX(outputs, 4 * TILE_COLUMNS));
}

static void divide_work(convolution *c)
{
    const conv_shape *s = &c->job->op->conv.layer.shape;
    const int columns = ROUND_UP(s->outputs, TILE_COLUMNS);
    const double work = (double)c->rows * s->inputs * s->taps * columns;
    const int threads = useful_threads(c->cpu->threads, (int64_t)(work / PRODUCTS_PER_GRAIN));
    const int row_bytes = c->reach.down * c->packed->blocks * CACHE_LINE;
    const bool is_large = !is_coded(c->packed->type) &&
                          (size_t)row_bytes / c->reach.down * s->taps * s->outputs > LARGE_WEIGHTS;
    const int most_rows = MIN(MOST_ROWS, MAX(FEWEST_ROWS << is_large, OPERAND_BYTES / row_bytes));

    thread_grid grid = { threads, 1 };
    if (c->rows < threads * FEWEST_ROWS)
        grid = grid_for_product(threads, c->rows, c->tiles, c->packed->phases[0].taps);
    c->row_chunks = MIN(ROUND_UP(DIV_UP(c->rows, most_rows), grid.down), DIV_UP(c->rows, ROW_UNIT));
    c->tile_chunks = grid.across > 1 ? grid.across * shares_of_weights(c, grid.across) : 1;
}

utter_status cpu_conv(cpu_backend *cpu, const op_job *j)
{
    convolution c = { .cpu = cpu, .job = j, .packed = j->op->conv.layer.packed };
    c.reach = j->op->reach;
    c.rows = j->rows / c.reach.up;
    c.phase_tiles = DIV_UP(j->op->channels, TILE_COLUMNS);
    c.tiles = c.phase_tiles * c.reach.up;
    divide_work(&c);

    const int task_rows = DIV_UP(DIV_UP(c.rows, ROW_UNIT), c.row_chunks) * ROW_UNIT;
    c.plane_rows = task_rows + (c.reach.left + c.reach.right) / c.reach.down;
    /* An odd number of lines spreads the blocks of a row over the sets of the cache. */
    const size_t lines = (size_t)c.plane_rows * c.reach.down | 1;
    c.block_stride = lines * BLOCK_WORDS;
    c.sums_at =
        c.packed->blocks * c.block_stride + (DIV_UP(lines, BLOCK_WORDS) + ROW_SLACK) * BLOCK_WORDS;
    c.pass_columns = ROUND_UP(PASS_VALUES / task_rows, 4 * TILE_COLUMNS);
    const size_t sums =
        j->op->conv.then.kind == ACT_NONE ? 0 : task_rows * (2 * c.pass_columns + BLOCK_WORDS);
    TRY(cpu_scratch(cpu, cpu->most_threads * CACHE_LINE, (c.sums_at + sums) * sizeof(word),
                    &c.scratch));
    for (int thread = 0; c.tile_chunks > 1 && thread < cpu->most_threads; thread++)
        *(int *)(c.scratch.shared + thread * CACHE_LINE) = -1;
    cpu_finish_job(cpu, j, c.row_chunks * c.tile_chunks, run_task, &c);
    return UTTER_OK;
}
