/* A convolution with weights for each frame. They arrive in the order of packed f32 weights, so
 * each frame is one call of the matrix kernel. */
#include <string.h>

#include "backends/cpu/ops.h"

_Static_assert(FRAME_PANEL == (int)PANEL && FRAME_PANEL == (int)BLOCK_WORDS, "one layout");

typedef struct {
    const kernels *kernels;
    const op_job *job;
    int hop, frames, chunks;
    int blocks;
    size_t block_stride;
    scratch scratch;
} frame_conv;

static void convolve_frame(const frame_conv *f, operand x, int64_t frame)
{
    const op_job *j = f->job;
    const view *in = &j->in[0];
    const int side = j->op->reach.left, taps = 2 * side + 1;
    const int64_t first = MAX(j->first, frame * f->hop);
    const int64_t end = MIN(j->first + j->rows, (frame + 1) * f->hop);
    const int64_t from = MAX(0, first - side), to = MIN(in->length, end + side);
    if (to - from < end - first + taps - 1)
        memset(x.words, 0, f->blocks * f->block_stride * sizeof(word));
    f->kernels->convert[TYPE_F32](operand_at(x, (int)(from - first + side)), view_row(in, from),
                                  in->stride, (int)(to - from), j->op->in[0]->channels, 1);

    int tap_rows[CONV_MAX_TAPS];
    for (int k = 0; k < taps; k++)
        tap_rows[k] = k;
    f->kernels->matmul[TYPE_F32](
        &(matmul_args){ .x = x,
                        .tap_rows = tap_rows,
                        .taps = taps,
                        .blocks = f->blocks,
                        .weights = (const word *)view_row(&j->in[1], frame),
                        .bias = view_row(&j->in[2], frame),
                        .scale = 1,
                        .out = view_row(&j->out, first),
                        .out_stride = j->out.stride,
                        .rows = (int)(end - first),
                        .columns = j->op->channels });
}

static void run_task(void *context, int chunk, int thread)
{
    const frame_conv *f = context;
    word *words = (word *)scratch_of(&f->scratch, thread);
    const operand x = { words, f->block_stride, &words->f32 }; /* f32 has no scales */
    const int end = chunk_start(f->frames, 1, f->chunks, chunk + 1);
    for (int frame = chunk_start(f->frames, 1, f->chunks, chunk); frame < end; frame++)
        convolve_frame(f, x, f->job->first / f->hop + frame);
}

utter_status cpu_frame_conv(cpu_backend *cpu, const op_job *j)
{
    frame_conv f = { &cpu->kernels, j, .hop = j->op->hop };
    f.frames = (int)(DIV_UP(j->first + j->rows, f.hop) - j->first / f.hop);
    f.chunks = tasks_for_items(cpu->threads, f.frames, f.frames); /* A frame is a grain or more. */
    f.blocks = j->op->in[0]->channels / BLOCK_WORDS;
    f.block_stride = (size_t)((f.hop + 2 * j->op->reach.left) | 1) * BLOCK_WORDS;
    const size_t words = f.blocks * f.block_stride + (size_t)ROW_SLACK * BLOCK_WORDS;
    TRY(cpu_scratch(cpu, 0, words * sizeof(word), &f.scratch));
    cpu_finish_job(cpu, j, f.chunks, run_task, &f);
    return UTTER_OK;
}
