/* A recorded plan: its graph, its place in the device's memory, its runs and its end. */
#include "backends/ggml/plan.h"

#include <stdlib.h>

/* ---- Freeing --------------------------------------------------------------------------------- */

void gpu_clear_graph(plan *p)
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

static void clear_plan(plan *p)
{
    gpu_clear_graph(p);
    buffer_free(&p->uses);
    buffer_free(&p->key);
}

void gpu_plan_free(plan *p)
{
    clear_plan(p);
    free(p);
}

static bool uses(const plan *p, const void *memory)
{
    for (int i = 0; i < COUNT_IN(void *, p->uses); i++)
        if (ITEMS(void *, p->uses)[i] == memory) return true;
    return false;
}

void gpu_forget(device *d, const void *memory)
{
    for (plan **link = &d->plans; *link;) {
        if (!memory || uses(*link, memory))
            gpu_plan_free(gpu_plan_unlink(link));
        else
            link = &(*link)->next;
    }
}

/* ---- Giving a plan to ggml ------------------------------------------------------------------- */

int gpu_make_graph(builder *b, int jobs)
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

/* All plans share one scratch memory. Growing moves that memory, so the other plans are dropped. */
utter_status gpu_place_nodes(device *d, const plan *p)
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
        status = gpu_make_graph(b, 1) ? gpu_place_nodes(b->device, b->plan)
                                      : fail(UTTER_ENOMEM,
                                             "the keys and values are too many for one of %s's "
                                             "buffers; make fewer requests at once, or use cpu",
                                             b->device->interface.name);
    }
    if (status == UTTER_OK) status = gpu_plan_run(b->device, b->plan, (sequence_list){ 0 });
    buffer_free(&b->roots);
    clear_plan(b->plan);
    return status;
}
