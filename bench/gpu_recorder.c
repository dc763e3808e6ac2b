#include "gpu_recorder.h"

#include <stdlib.h>

#include "backends/ggml/device.h"

static device *recorded;
static graph_record record;
static graph_kind last; /* Its downloads are still to come. */
static traffic before;  /* the device's, at the last graph */

static bool is_view(const node *n)
{
    return n->op == GGML_OP_VIEW || n->op == GGML_OP_RESHAPE || n->op == GGML_OP_PERMUTE ||
           n->op == GGML_OP_TRANSPOSE;
}

static void count_nodes(struct ggml_cgraph *g, graph_kind *k)
{
    int stores = 0, first = 0, latest = 0;
    for (int i = 0; i < ggml_graph_n_nodes(g); i++) {
        const node *n = ggml_graph_node(g, i);
        k->nodes += !is_view(n);
        k->is_fused |= n->op == GGML_OP_FLASH_ATTN_EXT;
        if (n->op != GGML_OP_SET_ROWS || stores++ % 2) continue; /* keys, and then values */
        latest = k->nodes;
        if (stores == 1) first = k->nodes;
    }
    k->layer_nodes = stores >= 4 ? DIV_UP(latest - first, stores / 2 - 1) : 0;
}

static bool is_alike(const graph_kind *a, const graph_kind *b)
{
    return a->nodes == b->nodes && a->uploads == b->uploads && a->downloads == b->downloads &&
           a->copies_within == b->copies_within;
}

static void finish_last(void)
{
    if (last.times == 0) return;
    last.downloads = (int)(recorded->traffic.downloads - before.downloads);
    last.bytes_out = recorded->traffic.bytes_out - before.bytes_out;
    graph_kind *k = record.kinds;
    while (k < record.kinds + record.count && !is_alike(k, &last))
        k++;
    if (k < record.kinds + record.count) {
        k->times++;
        k->bytes_in += last.bytes_in;
        k->bytes_out += last.bytes_out;
    } else if (record.count < (int)COUNT_OF(record.kinds)) {
        record.kinds[record.count++] = last;
    }
}

static enum ggml_status compute(ggml_backend_t stream, struct ggml_cgraph *g)
{
    finish_last();
    const traffic now = recorded->traffic;
    last = (graph_kind){ .times = 1,
                         .uploads = (int)(now.uploads - before.uploads),
                         .copies_within = (int)(now.copies_within - before.copies_within),
                         .bytes_in = now.bytes_in - before.bytes_in };
    count_nodes(g, &last);
    before = now;
    return ggml_backend_graph_compute(stream, g);
}

void recorder_start(backend *b)
{
    recorded = (device *)b;
    recorded->compute = compute;
    before = recorded->traffic;
    record.count = last.times = 0;
}

static int by_frequency(const void *a, const void *b)
{
    return ((const graph_kind *)b)->times - ((const graph_kind *)a)->times;
}

const graph_record *recorder_stop(void)
{
    finish_last();
    recorded->compute = ggml_backend_graph_compute;
    for (graph_kind *k = record.kinds; k < record.kinds + record.count; k++) {
        k->bytes_in /= k->times;
        k->bytes_out /= k->times;
    }
    qsort(record.kinds, record.count, sizeof *record.kinds, by_frequency);
    return &record;
}
