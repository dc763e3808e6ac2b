/* Norms over time, in two passes: the moments of fixed blocks of rows, which are joined in order,
 * whichever thread made them, and then one multiply-add for each value. */
#include <string.h>

#include "backends/cpu/ops.h"

enum { BLOCK_ROWS = 8 * ROW_UNIT, VALUES_PER_GRAIN = 4096, MOMENTS_PER_GRAIN = 1024 };

/* A block's moments are about its first row, so that a large mean costs the variance no digits. */
typedef struct {
    const kernels *kernels;
    const op_job *job;
    int channels, blocks, chunks, group_chunks;
    float *moments;      /* [blocks][2][channels]: sums, then squares */
    float *gain, *shift; /* [channels]: the moments, gains and biases, folded */
} time_norm;

static int rows_of_block(const time_norm *t, int block)
{
    return MIN(BLOCK_ROWS, t->job->rows - block * BLOCK_ROWS);
}

static const float *first_of_block(const time_norm *t, int block)
{
    return view_row(&t->job->in[0], (int64_t)block * BLOCK_ROWS);
}

static float *sums_of_block(const time_norm *t, int block)
{
    return t->moments + (size_t)block * 2 * t->channels;
}

static void measure_block(void *context, int block, int thread)
{
    (void)thread;
    const time_norm *t = context;
    const float *first = first_of_block(t, block);
    float *sums = memset(sums_of_block(t, block), 0, 2 * sizeof(float) * t->channels);
    for (int r = 1; r < rows_of_block(t, block); r++)
        t->kernels->add_moments(sums, sums + t->channels, first + r * t->job->in[0].stride, first,
                                t->channels);
}

static void fold_group(const time_norm *t, int first)
{
    const op_job *j = t->job;
    const time_norm_layer *layer = &j->op->time_norm;
    const int end = first + layer->width;
    const double origin = first_of_block(t, 0)[first], count = (double)j->rows * layer->width;
    double total = 0, squares = 0;
    for (int block = 0; block < t->blocks; block++) {
        const float *pivots = first_of_block(t, block), *sums = sums_of_block(t, block);
        const int rows = rows_of_block(t, block);
        for (int c = first; c < end; c++) {
            const double offset = pivots[c] - origin;
            total += sums[c] + rows * offset;
            squares += sums[t->channels + c] + offset * (2.0 * sums[c] + rows * offset);
        }
    }
    const double mean = total / count, variance = squares / count - mean * mean;
    const double inverse = 1 / sqrt(MAX(0, variance) + layer->epsilon);
    for (int c = first; c < end; c++) {
        const double scale = j->op->in[1] ? j->in[1].data[c] : 1;
        const double gain = inverse * (layer->gain ? layer->gain[c] : 1);
        const double bias = (layer->bias ? layer->bias[c] : 0) - (origin + mean) * gain;
        t->gain[c] = (float)(gain * scale);
        t->shift[c] = (float)(bias * scale + (j->op->in[2] ? j->in[2].data[c] : 0));
    }
}

static void fold_groups(void *context, int chunk, int thread)
{
    (void)thread;
    const time_norm *t = context;
    const int width = t->job->op->time_norm.width;
    const int end = chunk_start(t->channels, width, t->group_chunks, chunk + 1);
    for (int first = chunk_start(t->channels, width, t->group_chunks, chunk); first < end;
         first += width)
        fold_group(t, first);
}

static void normalise(void *context, int chunk, int thread)
{
    (void)thread;
    const time_norm *t = context;
    const op_job *j = t->job;
    const time_norm_layer *layer = &j->op->time_norm;
    const int end = chunk_start(j->rows, 1, t->chunks, chunk + 1);
    for (int row = chunk_start(j->rows, 1, t->chunks, chunk); row < end; row++) {
        float *out = memcpy(view_row(&j->out, row), t->shift, t->channels * sizeof *out);
        t->kernels->multiply_add(out, view_row(&j->in[0], row), t->gain, t->channels);
        if (layer->then.kind != ACT_NONE) t->kernels->activate(out, out, t->channels, layer->then);
        if (layer->snake.gain) t->kernels->snake(out, out, t->channels, &layer->snake);
    }
}

utter_status cpu_time_norm(cpu_backend *cpu, const op_job *j)
{
    time_norm t = { &cpu->kernels, j, j->op->channels, .blocks = DIV_UP(j->rows, BLOCK_ROWS) };
    scratch s;
    TRY(cpu_scratch(cpu, 2 * sizeof(float) * (t.blocks + 1) * t.channels, 0, &s));
    t.gain = (float *)s.shared;
    t.shift = t.gain + t.channels;
    t.moments = t.shift + t.channels;
    t.chunks =
        tasks_for_items(cpu->threads, j->rows, (int64_t)j->rows * t.channels / VALUES_PER_GRAIN);
    t.group_chunks = useful_threads(MIN(cpu->threads, t.channels / j->op->time_norm.width),
                                    (int64_t)t.blocks * t.channels / MOMENTS_PER_GRAIN);

    parallel_for(cpu->team, t.blocks, measure_block, &t);
    parallel_for(cpu->team, t.group_chunks, fold_groups, &t);
    parallel_for(cpu->team, t.chunks, normalise, &t);
    return UTTER_OK; /* A graph that runs whole has no history to transfer. */
}
