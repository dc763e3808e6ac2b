/* From the jobs of a step to a plan: each job goes to the file of its op. */
#include <stdlib.h>

#include "backends/ggml/plan.h"

static node *translate(builder *b, const op_job *j)
{
    switch (j->op->op) {
    case OP_CONV: return gpu_conv(b, j);
    case OP_FRAME_CONV: return gpu_frame_conv(b, j);
    case OP_DEPTHWISE: return gpu_depthwise(b, j);
    case OP_ATTENTION:
    case OP_STORE_KV: return gpu_attention(b, j);
    default: return gpu_row_op(b, j);
    }
}

static node *translate_sequences(builder *b, const op_job *j)
{
    if (j->sequences.count < 2 || !mixes_rows(j->op)) return translate(b, j);
    node *all = NULL;
    op_job piece = *j;
    for (int i = 0; i < j->sequences.count; i++) {
        piece_start(&piece, j->sequences.items[i].rows);
        if (piece.rows) all = gpu_stack(b, all, translate(b, &piece));
        piece_end(&piece);
    }
    return all;
}

static node *rows_at(builder *b, const void *address, const tensor *t, size_t bytes)
{
    const size_t rows = bytes / sizeof(float) / t->channels;
    return gpu_memory(b, address, t->channels, (int64_t)rows, t->channels);
}

static void record_save(builder *b, const transfer *save, const tensor *t)
{
    const int maker = gpu_maker(b, t);
    if (maker < 0) {
        gpu_note(b, &b->plan->saves, save, sizeof *save);
        return;
    }
    node *to = rows_at(b, save->to, t->owner, save->bytes), *window = b->windows[maker];
    gpu_root(b, GGML(cpy, gpu_rows(b, window, window->ne[1] - to->ne[1], to->ne[1]), to));
}

/* A plan lasts only as long as all the memory that its jobs name. */
static void use_memory(builder *b, const op_job *j)
{
    gpu_use(b, gpu_region_of(b->device, j->out.data));
    if (j->restore.bytes) gpu_use(b, gpu_region_of(b->device, j->restore.from));
    for (int i = 0; i < OP_MAX_INPUTS; i++) {
        if (j->in[i].data) gpu_use(b, gpu_region_of(b->device, j->in[i].data));
        if (j->save[i].bytes) gpu_use(b, gpu_region_of(b->device, j->save[i].to));
    }
}

static lifetime life_of(const builder *b, const op_job *j)
{
    return gpu_region_of(b->device, j->out.data)->life;
}

static bool may_round(const tensor *op)
{
    return op->op == OP_CONV && ((const device_conv *)op->conv.layer.packed)->may_round;
}

/* Has a job's rows copied to the host's side of its memory. */
static void record_fetch(builder *b, int job, node *rows, void *host)
{
    const fetch f = { GGML(new_tensor_2d, GGML_TYPE_F32, rows->ne[0], rows->ne[1]), host, 0 };
    gpu_note(b, &b->plan->fetches, &f, sizeof f);
    gpu_note(b, &b->roots, &(root){ GGML(cpy, rows, f.node), job }, sizeof(root));
}

static void record_result(builder *b, const op_job *j, node *window)
{
    gpu_root(b, window);
    if (life_of(b, j) == FOR_ONE_RUN) return;
    float *to = view_row(&j->out, j->first + j->rows - window->ne[1]);
    if (life_of(b, j) == NEAR_HOST)
        record_fetch(b, b->job, window, to);
    else
        gpu_root(
            b, GGML(cpy, window, gpu_memory(b, to, j->op->channels, window->ne[1], j->out.stride)));
}

static void record_job(builder *b, const op_job *j)
{
    use_memory(b, j);
    node *window = j->rows ? translate_sequences(b, j) : NULL;
    if (j->restore.bytes) { /* The history is copied, since the save that follows overwrites it. */
        node *history = rows_at(b, j->restore.from, j->op, j->restore.bytes);
        window = window ? gpu_stack(b, history, window) : GGML(cont, history);
    }
    b->windows[b->job] = window;
    if (window) record_result(b, j, window);
    for (int i = 0; i < OP_MAX_INPUTS; i++)
        if (j->save[i].bytes) record_save(b, &j->save[i], j->op->in[i]);
}

/* Tensors that a job beyond this plan reads go to the host's side of the runner's arena. */
static void record_fetches(builder *b, const op_job *later)
{
    for (int i = 0; i < OP_MAX_INPUTS; i++) {
        const int maker = later->op->in[i] ? gpu_maker(b, later->op->in[i]) : -1;
        if (maker < 0 || !b->windows[maker] || life_of(b, &b->jobs[maker]) != FOR_ONE_RUN) continue;
        record_fetch(b, maker, b->windows[maker], b->jobs[maker].out.data);
        b->windows[maker] = NULL;
    }
}

static utter_status record(device *d, const op_job *jobs, int count, plan *p, int *supported)
{
    builder b = { d, p, .jobs = jobs, .windows = calloc(p->jobs, sizeof(node *)) };
    if (!b.windows) return fail_memory();
    bool all_exact = true;
    for (int i = 0; i < p->jobs; i++)
        all_exact &= !may_round(jobs[i].op);
    for (; b.job < p->jobs; b.job++) { /* Matmuls without weights follow the layers around them. */
        const tensor *op = jobs[b.job].op;
        b.exact = op->op == OP_CONV ? !may_round(op) : all_exact;
        record_job(&b, &jobs[b.job]);
    }
    for (int i = p->jobs; i < count; i++)
        record_fetches(&b, &jobs[i]);
    *supported = b.roots.size ? gpu_make_graph(&b, p->jobs) : p->jobs;
    free(b.windows);
    buffer_free(&b.roots);
    return b.status;
}

utter_status gpu_plan_jobs(device *d, const op_job *jobs, int supported, int count, plan *p)
{
    p->number = ++d->plans_built;
    for (p->jobs = supported; p->jobs > 0; p->jobs = supported) {
        TRY(record(d, jobs, count, p, &supported));
        if (supported == p->jobs) break;
        gpu_clear_graph(p);
    }
    return p->graph ? gpu_place_nodes(d, p) : UTTER_OK;
}
