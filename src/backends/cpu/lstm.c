/* An LSTM, a row at a time. Each thread has the same units at every step, so that its share of the
 * weights stays in its own cache. */
#include <string.h>

#include "backends/cpu/pack.h"

enum { GATES = 4 };

enum { WEIGHTS_PER_GRAIN = 1 << 16 };

typedef struct {
    const kernels *kernels;
    const op_job *job;
    const conv_layer *layer;
    int chunks;
    int64_t row;
    scratch scratch; /* The shared region is a row of gates, then a first state of zeros. */
} recurrence;

static void run_units(void *context, int task, int thread)
{
    const recurrence *r = context;
    const packed_conv *packed = r->layer->packed;
    const number_type type = packed->type;
    const int width = r->layer->shape.inputs;
    const int first = chunk_start(width, LSTM_UNIT, r->chunks, task);
    const int count = chunk_start(width, LSTM_UNIT, r->chunks, task + 1) - first;
    float *gates = (float *)r->scratch.shared, *state = view_row(&r->job->out, r->row);
    const float *before = r->row ? view_row(&r->job->out, r->row - 1) : gates + GATES * width;

    word *words = (word *)scratch_of(&r->scratch, thread);
    const operand x = { words, BLOCK_WORDS, &words[packed->blocks * BLOCK_WORDS].f32 };
    r->kernels->convert[type](x, before, 0, 1, width, 1);

    /* If the weights overflow the cache, going back and forth finds the latest weights still
     * cached. */
    for (int i = 0; i < GATES; i++) {
        const int column = (r->row % 2 ? GATES - 1 - i : i) * width + first;
        matmul_args p = packed_matmul(r->layer, &packed->phases[0], column, count);
        p.x = x;
        p.add[0].data = view_row(&r->job->in[0], r->row) + column;
        p.out = gates + column;
        p.rows = 1;
        r->kernels->matmul[type](&p);
    }
    float *cell = memcpy(state + width + first, before + width + first, count * sizeof *cell);
    r->kernels->lstm_cell(state + first, cell, gates + first, width, count);
}

utter_status cpu_lstm(cpu_backend *cpu, const op_job *j)
{
    recurrence r = { &cpu->kernels, j, &j->op->conv.layer, .row = j->first };
    const int width = r.layer->shape.inputs;
    const int64_t grains = (int64_t)GATES * width * width / WEIGHTS_PER_GRAIN;
    r.chunks = useful_threads(MIN(cpu->threads, width / LSTM_UNIT), grains);
    const size_t shared = (size_t)(GATES + 2) * width * sizeof(float);
    TRY(cpu_scratch(cpu, shared, (width + ROW_SLACK * BLOCK_WORDS) * sizeof(word), &r.scratch));
    memset(r.scratch.shared, 0, shared);

    cpu_finish_job(cpu, j, 1, NULL, NULL); /* The transfers come first: they restore the state. */
    for (; r.row < j->first + j->rows; r.row++)
        parallel_for(cpu->team, r.chunks, run_units, &r);
    return UTTER_OK;
}
