/* A recorded plan: its graph, its place in the device's memory, its runs and its end. */
#include "backends/ggml/plan.h"

#include <stdlib.h>
#include <string.h>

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

/* ggml's CPU device is there to stand in for GPUs in tests, so on it a breach is a failure. */
static bool can_run(builder *b, const node *n)
{
    const char *limit = gpu_breach(n);
    if (limit && !b->device->is_gpu && b->status == UTTER_OK)
        b->status = fail(UTTER_EUNSUPPORTED, "ggml's %s is beyond a limit, %s; use cpu",
                         ggml_op_desc(n), limit);
    return !limit && ggml_backend_dev_supports_op(b->device->hardware->handle, n);
}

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
            if (!can_run(b, ggml_graph_node(p->graph, checked))) jobs = MIN(jobs, r->job);
    }
    return jobs;
}

/* Gives a node the next bytes of the mailbox, and returns their end. */
static size_t allot(const device *d, const node *n, size_t *offset, size_t end)
{
    *offset = end;
    return end + ROUND_UP(ggml_nbytes(n), d->alignment);
}

static void lay_out_mail(const device *d, plan *p)
{
    feed *feeds = ITEMS(feed, p->feeds);
    fetch *fetches = ITEMS(fetch, p->fetches);
    size_t end = 0;
    for (int constant = 1; constant >= 0; constant--) {
        for (int i = 0; i < COUNT_IN(feed, p->feeds); i++)
            if (feeds[i].constant == constant) end = allot(d, feeds[i].node, &feeds[i].offset, end);
        *(constant ? &p->constants_end : &p->feeds_end) = end;
    }
    for (int i = 0; i < COUNT_IN(fetch, p->fetches); i++)
        end = allot(d, fetches[i].node, &fetches[i].offset, end);
    p->fetches_end = end;
}

/* CUDA scans a mask in whole tiles of rows, and so reads past the mask's end. */
static size_t mailbox_bytes(const plan *p)
{
    enum { MASK_TILE_ROWS = 64 };
    const feed *feeds = ITEMS(feed, p->feeds);
    size_t bytes = p->fetches_end;
    for (int i = 0; i < COUNT_IN(feed, p->feeds); i++) {
        const feed *f = &feeds[i];
        if (f->type == GGML_TYPE_F16)
            bytes = MAX(bytes, f->offset + (f->rows + MASK_TILE_ROWS) * f->node->nb[1]);
    }
    return bytes;
}

/* All plans share one mailbox. Growing moves it, so the other plans are dropped. */
static utter_status place_mail(device *d, plan *p)
{
    lay_out_mail(d, p);
    const size_t bytes = mailbox_bytes(p);
    if (bytes > (d->mailbox ? ggml_backend_buffer_get_size(d->mailbox) : 0)) {
        gpu_forget(d, NULL);
        gpu_buffer_free(d, d->mailbox);
        d->mailbox_plan = 0;
        TRY(gpu_buffer_new(d, ROUND_UP(bytes + bytes / 4, d->alignment), &d->mailbox));
    }
    const feed *feeds = ITEMS(feed, p->feeds);
    const fetch *fetches = ITEMS(fetch, p->fetches);
    for (int i = 0; i < COUNT_IN(feed, p->feeds); i++)
        gpu_node_at(feeds[i].node, (place){ d->mailbox, feeds[i].offset });
    for (int i = 0; i < COUNT_IN(fetch, p->fetches); i++)
        gpu_node_at(fetches[i].node, (place){ d->mailbox, fetches[i].offset });
    return UTTER_OK;
}

/* All plans share one scratch memory. Growing moves that memory, so the other plans are dropped. */
utter_status gpu_place_nodes(device *d, plan *p)
{
    TRY(place_mail(d, p));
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

static void fill_feed(device *d, const feed *f, char *values)
{
    if (f->fill) {
        f->fill(d, f, values);
        return;
    }
    for (int64_t row = 0; row < f->rows; row++)
        memcpy(values + row * f->node->nb[1], (const float *)f->host + row * f->facts[0],
               f->node->nb[1]);
}

static utter_status upload_feeds(device *d, const plan *p)
{
    const size_t first = d->mailbox_plan == p->number ? p->constants_end : 0;
    if (first < p->feeds_end) {
        TRY(buffer_reserve(&d->staging, p->feeds_end - first));
        const feed *feeds = ITEMS(feed, p->feeds);
        for (int i = 0; i < COUNT_IN(feed, p->feeds); i++)
            if (feeds[i].offset >= first)
                fill_feed(d, &feeds[i], d->staging.data + (feeds[i].offset - first));
        gpu_write(d, (place){ d->mailbox, first }, d->staging.data, p->feeds_end - first);
    }
    if (p->fetches_end) d->mailbox_plan = p->number;
    return UTTER_OK;
}

static utter_status download_fetches(device *d, const plan *p)
{
    const fetch *fetches = ITEMS(fetch, p->fetches);
    const int count = COUNT_IN(fetch, p->fetches);
    const place at = { d->mailbox, p->feeds_end };
    if (count == 1) gpu_read(d, at, fetches->host, ggml_nbytes(fetches->node));
    if (count <= 1) return UTTER_OK;
    TRY(buffer_reserve(&d->staging, p->fetches_end - at.offset));
    gpu_read(d, at, d->staging.data, p->fetches_end - at.offset);
    for (const fetch *f = fetches; f < fetches + count; f++)
        memcpy(f->host, d->staging.data + (f->offset - at.offset), ggml_nbytes(f->node));
    return UTTER_OK;
}

/* Metal returns success for a command buffer that fails, and only logs the failure. The failures
 * that ggml survives are those of too little memory or time, so the status asks for another try. */
static utter_status compute(device *d, const plan *p)
{
    if (!d->stream && gpu_restart(d) != UTTER_OK) return UTTER_ENOMEM;
    gpu_clear_errors();
    const enum ggml_status status = d->compute(d->stream, p->graph);
    d->has_failed = status != GGML_STATUS_SUCCESS || *gpu_errors();
    if (!d->has_failed) return UTTER_OK;

    first_failure failure = { 0 };
    keep_failure(&failure,
                 fail(UTTER_ENOMEM,
                      "%s failed (%s); try again, check its driver and free memory, or use cpu",
                      d->interface.name,
                      *gpu_errors() ? gpu_errors() : ggml_status_to_string(status)));
    d->mailbox_plan = 0;
    gpu_restart(d); /* If that fails too, the next graph says why. */
    return kept_failure(&failure);
}

utter_status gpu_plan_run(device *d, const plan *p)
{
    const transfer *saves = ITEMS(transfer, p->saves);
    for (int i = 0; i < COUNT_IN(transfer, p->saves); i++)
        gpu_copy(d, saves[i].to, saves[i].from, saves[i].bytes, COPY_WITHIN);
    if (!p->graph) return UTTER_OK;
    TRY(upload_feeds(d, p));
    TRY(compute(d, p));
    return download_fetches(d, p);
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
    if (status == UTTER_OK) status = gpu_plan_run(b->device, b->plan);
    buffer_free(&b->roots);
    clear_plan(b->plan);
    return status;
}
