/* From the jobs of a step to a plan, and its run. */
#include "backends/ggml/plan.h"

#include <stdlib.h>

/* ---- Recording jobs -------------------------------------------------------------------------- */

static node *translate(builder *b, const job *j)
{
    switch (j->op->op) {
    case OP_CONV: return gpu_conv(b, j);
    case OP_FRAME_CONV: return gpu_frame_conv(b, j);
    case OP_DEPTHWISE: return gpu_depthwise(b, j);
    case OP_ATTENTION:
    case OP_REMEMBER: return gpu_attention(b, j);
    default: return gpu_row_op(b, j);
    }
}

static node *translate_sequences(builder *b, const job *j)
{
    if (j->sequences.count < 2 || !mixes_rows(j->op)) return translate(b, j);
    node *all = NULL;
    job piece = *j;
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
static void use_memory(builder *b, const job *j)
{
    gpu_use(b, gpu_region_of(b->device, j->out.data));
    if (j->restore.bytes) gpu_use(b, gpu_region_of(b->device, j->restore.from));
    for (int i = 0; i < OP_MAX_INPUTS; i++) {
        if (j->in[i].data) gpu_use(b, gpu_region_of(b->device, j->in[i].data));
        if (j->save[i].bytes) gpu_use(b, gpu_region_of(b->device, j->save[i].to));
    }
}

static bool is_queued(const builder *b, const job *j)
{
    return gpu_place_of(b->device, j->out.data).buffer;
}

static bool may_round(const tensor *op)
{
    return op->op == OP_CONV &&
           ((const device_conv *)op->conv.layer.packed)->allowed != TYPE_BIT(TYPE_F32);
}

static void record_job(builder *b, const job *j)
{
    use_memory(b, j);
    node *window = j->rows ? translate_sequences(b, j) : NULL;
    if (j->restore.bytes) { /* It is copied, since the save that follows overwrites it. */
        node *history = rows_at(b, j->restore.from, j->op, j->restore.bytes);
        window = window ? gpu_stack(b, history, window) : GGML(cont, history);
    }
    b->windows[b->job] = window;
    if (window) gpu_root(b, window);
    if (window && is_queued(b, j))
        gpu_root(b, GGML(cpy, window,
                         gpu_memory(b, view_row(&j->out, j->first), j->op->channels, j->rows,
                                    j->out.stride)));
    for (int i = 0; i < OP_MAX_INPUTS; i++)
        if (j->save[i].bytes) record_save(b, &j->save[i], j->op->in[i]);
}

/* What a job beyond this plan reads goes to the host's side of the runner's arena. */
static void record_fetches(builder *b, const job *later)
{
    for (int i = 0; i < OP_MAX_INPUTS; i++) {
        const int maker = later->op->in[i] ? gpu_maker(b, later->op->in[i]) : -1;
        if (maker < 0 || !b->windows[maker] || is_queued(b, &b->jobs[maker])) continue;
        const fetch f = { GGML(cont, b->windows[maker]), b->jobs[maker].out.data };
        b->windows[maker] = NULL;
        ggml_set_output(f.node);
        gpu_note(b, &b->plan->fetches, &f, sizeof f);
        gpu_note(b, &b->roots, &(root){ f.node, maker }, sizeof(root));
    }
}

/* ---- Giving it to ggml ----------------------------------------------------------------------- */

/* Gives the first job that has a node which the device lacks, or `jobs` if none has. */
static int make_graph(builder *b, int jobs)
{
    plan *p = b->plan;
    const size_t bytes = ggml_graph_overhead_custom(b->nodes, false) + ggml_tensor_overhead();
    struct ggml_context *context = ggml_init((struct ggml_init_params){ bytes, NULL, true });
    context_link *link = ggml_new_buffer(context, sizeof *link);
    *link = (context_link){ context, p->contexts };
    p->contexts = link;
    p->graph = ggml_new_graph_custom(context, b->nodes, false);

    for (int i = 0, checked = 0; i < COUNT_IN(root, b->roots); i++) {
        const root *r = &ITEMS(root, b->roots)[i];
        ggml_build_forward_expand(p->graph, r->node);
        for (; checked < ggml_graph_n_nodes(p->graph); checked++)
            if (!ggml_backend_dev_supports_op(b->device->handle,
                                              ggml_graph_node(p->graph, checked)))
                jobs = MIN(jobs, r->job);
    }
    return jobs;
}

/* All plans share one scratch memory. When it has to grow it moves, and the others are lost. */
static utter_status place_nodes(device *d, const plan *p)
{
    const size_t before = d->scratch_bytes;
    const bool reserved = ggml_gallocr_reserve(d->scratch, p->graph);
    const size_t bytes = ggml_gallocr_get_buffer_size(d->scratch, 0);
    const bool in_chunks = bytes > ggml_backend_buft_get_max_size(d->memory_type);
    if (!reserved || bytes != before || in_chunks) gpu_forget(d, NULL);

    d->used -= (int64_t)before;
    d->scratch_bytes = 0;
    if (!reserved || d->used + (int64_t)bytes > d->interface.memory ||
        !ggml_gallocr_alloc_graph(d->scratch, p->graph)) {
        gpu_forget(d, NULL);
        ggml_gallocr_free(d->scratch);
        d->scratch = ggml_gallocr_new(d->memory_type);
        return gpu_fail_memory(d, MAX(bytes, before));
    }
    d->used += (int64_t)(d->scratch_bytes = bytes);
    return UTTER_OK;
}

static utter_status record(device *d, const job *jobs, int count, plan *p, int *supported)
{
    builder b = { d, p, .jobs = jobs, .windows = calloc(p->jobs, sizeof(node *)) };
    if (!b.windows) return fail_memory();
    bool all_exact = true;
    for (int i = 0; i < p->jobs; i++)
        all_exact &= !may_round(jobs[i].op);
    for (; b.job < p->jobs; b.job++) { /* Products without weights follow the layers around them. */
        const tensor *op = jobs[b.job].op;
        b.exact = op->op == OP_CONV ? !may_round(op) : all_exact;
        record_job(&b, &jobs[b.job]);
    }
    for (int i = p->jobs; i < count; i++)
        record_fetches(&b, &jobs[i]);
    *supported = b.roots.size ? make_graph(&b, p->jobs) : p->jobs;
    free(b.windows);
    buffer_free(&b.roots);
    return b.status;
}

/* Frees all but the list of what it uses, on which even a plan of no jobs depends. */
static void clear_graph(plan *p)
{
    while (p->contexts) {
        const context_link link = *p->contexts;
        ggml_free(link.context);
        p->contexts = link.next;
    }
    p->graph = NULL;
    buffer_free(&p->feeds);
    buffer_free(&p->fetches);
    buffer_free(&p->saves);
}

utter_status gpu_plan_jobs(device *d, const job *jobs, int known, int count, plan *p)
{
    d->plans_built++;
    for (p->jobs = known; p->jobs > 0; p->jobs = known) {
        TRY(record(d, jobs, count, p, &known));
        if (known == p->jobs) break;
        clear_graph(p);
    }
    return p->graph ? place_nodes(d, p) : UTTER_OK;
}

void gpu_plan_clear(plan *p)
{
    clear_graph(p);
    buffer_free(&p->uses);
    buffer_free(&p->key);
}

/* ---- Running --------------------------------------------------------------------------------- */

static utter_status give(device *d, const feed *f, sequence_list sequences)
{
    const size_t bytes = ggml_nbytes(f->node);
    if (f->fill) {
        TRY(buffer_reserve(&d->staging, bytes));
        f->fill(d, f, sequences, d->staging.data);
    }
    ggml_backend_tensor_set(f->node, f->fill ? d->staging.data : f->host, 0, bytes);
    return UTTER_OK;
}

utter_status gpu_plan_run(device *d, const plan *p, sequence_list sequences)
{
    const transfer *saves = ITEMS(transfer, p->saves);
    for (int i = 0; i < COUNT_IN(transfer, p->saves); i++)
        gpu_copy(d, saves[i].to, saves[i].from, saves[i].bytes, COPY_IN);
    if (!p->graph) return UTTER_OK;

    for (int i = 0; i < COUNT_IN(feed, p->feeds); i++)
        TRY(give(d, &ITEMS(feed, p->feeds)[i], sequences));
    const enum ggml_status status = ggml_backend_graph_compute(d->stream, p->graph);
    if (status != GGML_STATUS_SUCCESS)
        return fail(status == GGML_STATUS_ALLOC_FAILED ? UTTER_ENOMEM : UTTER_EIO,
                    "%s failed (%s); check its driver and free memory, or use cpu",
                    d->interface.name, ggml_status_to_string(status));
    const fetch *fetches = ITEMS(fetch, p->fetches);
    for (int i = 0; i < COUNT_IN(fetch, p->fetches); i++)
        ggml_backend_tensor_get(fetches[i].node, fetches[i].host, 0, ggml_nbytes(fetches[i].node));
    return UTTER_OK;
}

utter_status gpu_run_once(builder *b)
{
    utter_status status = b->status;
    if (status == UTTER_OK && b->roots.size) {
        status = make_graph(b, 1) ? place_nodes(b->device, b->plan)
                                  : fail(UTTER_ENOMEM,
                                         "the keys and values are too many for one of %s's "
                                         "buffers; make fewer requests at once, or use cpu",
                                         b->device->interface.name);
    }
    if (status == UTTER_OK) status = gpu_plan_run(b->device, b->plan, (sequence_list){ 0 });
    buffer_free(&b->roots);
    gpu_plan_clear(b->plan);
    return status;
}
