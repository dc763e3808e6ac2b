/* The pieces from which every op is translated. */
#include <string.h>

#include "backends/ggml/plan.h"

/* ggml aborts when a context is full, so a plan has a chain of contexts. The spare nodes are for
 * calls that have taken their context and are still working out their arguments. */
struct ggml_context *gpu_context(builder *b)
{
    enum { NODES = 256, SPARE = 16 };
    context_link *last = b->plan->contexts;
    const size_t node_bytes = ggml_tensor_overhead();
    if (last && ggml_used_mem(last->context) < (NODES - SPARE) * node_bytes) return last->context;

    struct ggml_context *context =
        ggml_init((struct ggml_init_params){ NODES * node_bytes, NULL, true });
    b->plan->contexts = ggml_new_buffer(context, sizeof *last);
    *b->plan->contexts = (context_link){ context, last };
    b->nodes += NODES;
    return context;
}

void gpu_note(builder *b, buffer *list, const void *item, size_t bytes)
{
    if (b->status == UTTER_OK) b->status = buffer_append(list, item, bytes);
}

void gpu_use(builder *b, const void *memory)
{
    for (int i = 0; i < COUNT_IN(void *, b->plan->uses); i++)
        if (ITEMS(void *, b->plan->uses)[i] == memory) return;
    gpu_note(b, &b->plan->uses, &memory, sizeof memory);
}

void gpu_root(builder *b, node *n)
{
    gpu_note(b, &b->roots, &(root){ n, b->job }, sizeof(root));
}

node *gpu_feed(builder *b, feed description)
{
    const feed *feeds = ITEMS(feed, b->plan->feeds);
    for (int i = 0; i < COUNT_IN(feed, b->plan->feeds); i++)
        if (memcmp(&feeds[i], &description, offsetof(feed, node)) == 0) return feeds[i].node;
    description.node = GGML(new_tensor_2d, description.type, description.width, description.rows);
    gpu_note(b, &b->plan->feeds, &description, sizeof description);
    return description.node;
}

node *gpu_memory(builder *b, const void *address, int64_t width, int64_t rows, size_t stride)
{
    const place at = gpu_place_of(b->device, address);
    if (!at.buffer)
        return gpu_feed(
            b,
            (feed){ .host = address, .facts = { (int64_t)stride }, .width = width, .rows = rows });
    node *n = GGML(new_tensor_2d, GGML_TYPE_F32, width, rows);
    if (rows > 1) n->nb[1] = stride * sizeof(float);
    n->nb[3] = n->nb[2] = n->nb[1] * rows;
    return gpu_node_at(n, at);
}

node *gpu_values(builder *b, const float *values, int64_t width, int64_t rows)
{
    return gpu_dense(b, gpu_memory(b, values, width, rows, width));
}

node *gpu_zeros(builder *b, int64_t width, int64_t rows, int64_t planes)
{
    return GGML(repeat_4d, gpu_values(b, b->device->zero, 1, 1), width, rows, planes, 1);
}

span gpu_reached(const op_job *j, int input)
{
    if (is_broadcast(j->op, input)) return (span){ 0, 1 };
    const op_reach r = reach_of(j->op, input);
    const int64_t last = (j->first + j->rows - 1) / r.up * r.down + r.right;
    return (span){ j->first / r.up * r.down - r.left, (r.mirrored ? MAX(last, r.left) : last) + 1 };
}

span gpu_readable(const op_job *j, int input)
{
    const span reached = gpu_reached(j, input);
    return (span){ MAX(0, reached.first), MIN(j->in[input].length, reached.end) };
}

int gpu_maker(const builder *b, const tensor *t)
{
    int i = b->job - 1;
    while (i >= 0 && b->jobs[i].op != t->owner)
        i--;
    return i;
}

node *gpu_input_rows(builder *b, const op_job *j, int input, span rows)
{
    const tensor *t = j->op->in[input];
    const view *v = &j->in[input];
    if (is_broadcast(j->op, input)) rows = (span){ v->first, v->first + 1 };
    const int64_t count = rows.end - rows.first;
    const int maker = gpu_maker(b, t);
    if (maker < 0)
        return gpu_memory(b, view_row(v, rows.first), t->channels, count, t->owner->channels);
    node *owner = gpu_rows(b, b->windows[maker], rows.first - v->first, count);
    return gpu_columns(b, owner, t->column, t->channels);
}

node *gpu_input(builder *b, const op_job *j, int input)
{
    return gpu_input_rows(b, j, input, (span){ j->first, j->first + j->rows });
}

/* A whole node stands for itself, so that ggml can still fuse the ops around it. */
node *gpu_rows(builder *b, node *x, int64_t first, int64_t count)
{
    if (count == x->ne[1]) return x;
    return GGML(view_2d, x, x->ne[0], count, x->nb[1], first * x->nb[1]);
}

node *gpu_columns(builder *b, node *x, int64_t first, int64_t count)
{
    if (count == x->ne[0]) return x;
    return GGML(view_4d, x, count, x->ne[1], x->ne[2], x->ne[3], x->nb[1], x->nb[2], x->nb[3],
                first * x->nb[0]);
}

/* Metal gives each row of a join a group of threads. */
node *gpu_stack(builder *b, node *above, node *below)
{
    if (!above || !below) return above ? above : below;
    return GGML(concat, above, below, 1);
}

static bool starts_aligned(const builder *b, const node *x)
{
    const uintptr_t address = (uintptr_t)(x->view_src ? x->view_src : x)->data + x->view_offs;
    return address % b->device->alignment == 0;
}

node *gpu_dense(builder *b, node *x)
{
    const bool dense = ggml_is_contiguous(x) && x->nb[1] == x->ne[0] * x->nb[0];
    return dense && starts_aligned(b, x) ? x : GGML(cont, x);
}

node *gpu_aligned(builder *b, node *x)
{
    enum { VECTOR_BYTES = 32 };
    return x->nb[1] % VECTOR_BYTES == 0 && starts_aligned(b, x) ? x : gpu_dense(b, x);
}

node *gpu_padded(builder *b, node *x, int64_t rows, int64_t planes)
{
    x = gpu_dense(b, x);
    if (rows == x->ne[1] && planes == x->ne[2]) return x;
    return GGML(pad, x, 0, (int)(rows - x->ne[1]), (int)(planes - x->ne[2]), 0);
}
