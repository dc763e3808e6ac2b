/* Attention: in ggml's fused kernel where fp16 will do, and else as two matmuls and a softmax, on
 * blocks of queries so that the scores stay bounded. */
#include "backends/ggml/cache.h"

enum {
    MOST_SCORES = 1 << 24,
    MOST_FLASH_QUERIES = 1 << 15,
};

/* ---- What the host works out for each run ---------------------------------------------------- */

enum { FIRST_QUERY, IS_CAUSAL, WINDOW, KEYS, GROUP, QUERIES };
enum { HIDDEN = 0xfc00 }; /* fp16's minus infinity */

/* The keys, out of `length` positions, that a query may see. */
static span visible(const feed *f, int query, int length, bool unmasked)
{
    const int64_t window = f->facts[WINDOW] ? f->facts[WINDOW] : length;
    const bool causal = f->facts[IS_CAUSAL] && !unmasked;
    return (span){ MAX(0, query - window), causal ? query + 1 : MIN(length, query + window + 1) };
}

static void show_only(const feed *f, ggml_fp16_t *mask, span seen)
{
    for (int key = 0; key < f->width; key++)
        mask[key] = key >= seen.first && key < seen.end ? 0 : HIDDEN;
}

static void fill_row_mask(device *d, const feed *f, void *values)
{
    (void)d;
    for (int64_t i = 0; i < f->rows; i++) {
        const int query = (int)(f->facts[FIRST_QUERY] + i % f->facts[QUERIES]);
        show_only(f, (ggml_fp16_t *)values + i * f->width, visible(f, query, (int)f->width, false));
    }
}

/* The cells of its lane that a query sees. Padding sees one cell, since none would give 0 / 0. */
static span visible_cells(const feed *f, const lane_query *q)
{
    const sequence *s = q->sequence;
    if (!s) return (span){ 0, 1 };
    const bool is_context = f->facts[KEYS] == KEYS_OF_CONTEXT;
    const int lead = on_device(is_context ? s->context : s->cache)->lead;
    if (is_context) return (span){ lead, lead + s->context_rows };
    return visible(f, lead + s->past + q->row, lead + s->past + s->rows, s->unmasked);
}

static void fill_lane_mask(device *d, const feed *f, void *values)
{
    const lane_layout *layout = gpu_lanes(d, (key_source)f->facts[KEYS]);
    const lane_group *g = ITEMS(lane_group, layout->groups) + f->facts[GROUP];
    const lane_query *first =
        ITEMS(lane_query, layout->queries) + g->first_query + f->facts[FIRST_QUERY];
    const int64_t queries = f->facts[QUERIES];
    for (int64_t i = 0; i < f->rows; i++)
        show_only(f, (ggml_fp16_t *)values + i * f->width,
                  visible_cells(f, &first[i / queries * g->queries + i % queries]));
}

static void fill_new_cells(device *d, const feed *f, void *values)
{
    (void)f;
    const buffer *queries = &gpu_lanes(d, KEYS_IN_CACHE)->queries;
    for (int i = 0; i < COUNT_IN(lane_query, *queries); i++) {
        const lane_query *q = ITEMS(lane_query, *queries) + i;
        if (q->sequence)
            ((int32_t *)values)[q->job_row] =
                cell_of(q->sequence->cache, q->sequence->past + q->row);
    }
}

enum { LAYOUT, TO_LANES };

/* The row of each query of the lanes, or the query of each row. */
static void fill_order(device *d, const feed *f, void *values)
{
    const buffer *queries = &gpu_lanes(d, (key_source)f->facts[LAYOUT])->queries;
    for (int i = 0; i < COUNT_IN(lane_query, *queries); i++) {
        const lane_query *q = ITEMS(lane_query, *queries) + i;
        if (f->facts[TO_LANES])
            ((int32_t *)values)[i] = q->job_row;
        else if (q->sequence)
            ((int32_t *)values)[q->job_row] = i;
    }
}

/* ---- Relative positions ---------------------------------------------------------------------- */

/* The keys of one sequence, or of several as the lanes of a batch. */
typedef struct {
    const attention_layer *layer;
    bool flash;
    node *keys;   /* [head_dim, keys, key heads, lanes] */
    node *values; /* like the keys if `flash`, and else [keys, head_dim, key heads, lanes] */
    feed mask;    /* Its `fill` may be NULL. The queries are set for each block. */
    int first;    /* the block's first query, in its lane */
} attention;

/* A table has a column for each distance from -window to window, and a row for each query or one
 * for all. Widened with the two edges and read with rows one column shorter, each query's row
 * slides by one key, and the table becomes [keys, queries, heads]. */
static node *by_distance(builder *b, const attention *a, node *table, node *const edges[2],
                         int64_t queries)
{
    const int64_t keys = a->keys->ne[1], window = table->ne[0] / 2, heads = table->ne[2];
    const int64_t sides[2] = { MAX(1, a->first + queries - window),
                               MAX(1, keys - a->first - window) };
    node *pads[2];
    for (int i = 0; i < 2; i++)
        pads[i] = GGML(repeat_4d, gpu_dense(b, edges[i]), sides[i], table->ne[1], heads, 1);
    node *wide = GGML(concat, GGML(concat, pads[0], table, 0), pads[1], 0);
    if (wide->ne[1] < queries) wide = GGML(repeat_4d, wide, wide->ne[0], queries, heads, 1);
    return GGML(view_3d, wide, keys, queries, heads, wide->nb[1] - sizeof(float), wide->nb[2],
                (sides[0] + window - a->first) * sizeof(float));
}

static node *biases(builder *b, const attention *a, const node *scores)
{
    const int64_t width = 2 * a->layer->bias_window + 1, heads = scores->ne[2];
    node *table = GGML(reshape_3d, gpu_values(b, a->layer->bias, width, heads), width, 1, heads);
    node *const edges[] = { gpu_columns(b, table, 0, 1), gpu_columns(b, table, width - 1, 1) };
    return by_distance(b, a, table, edges, scores->ne[1]);
}

static node *relative_table(builder *b, const attention_layer *layer, const float *table)
{
    return gpu_values(b, table, layer->head_dim, 2 * layer->relative_window + 1);
}

static node *relative_scores(builder *b, const attention *a, node *q)
{
    node *near = gpu_matmul(b, relative_table(b, a->layer, a->layer->relative_keys), GGML(cont, q));
    node *zero = gpu_zeros(b, 1, 1, 1);
    return by_distance(b, a, near, (node *const[]){ zero, zero }, q->ne[1]);
}

/* Here rows one column longer pick out the band around the diagonal. */
static node *relative_sums(builder *b, const attention *a, node *weights)
{
    const int window = a->layer->relative_window;
    node *pad = gpu_zeros(b, window + 1, weights->ne[1], weights->ne[2]);
    node *wide = GGML(concat, GGML(concat, pad, weights, 0), pad, 0);
    node *band = GGML(view_3d, wide, 2 * window + 1, wide->ne[1], wide->ne[2],
                      wide->nb[1] + sizeof(float), wide->nb[2], (a->first + 1) * sizeof(float));
    node *table = GGML(transpose, relative_table(b, a->layer, a->layer->relative_values));
    return gpu_matmul(b, GGML(cont, table), GGML(cont, band));
}

/* ---- Attending ------------------------------------------------------------------------------- */

/* From [channels, rows] to [head_dim, `rows`, heads, lanes], with lanes `stride` rows apart. */
static node *heads_of(builder *b, node *x, int head_dim, span rows, int64_t lanes, int64_t stride)
{
    node *heads = GGML(view_4d, x, head_dim, x->ne[0] / head_dim, rows.end - rows.first, lanes,
                       head_dim * x->nb[0], x->nb[1], stride * x->nb[1], rows.first * x->nb[1]);
    return GGML(permute, heads, 0, 2, 1, 3);
}

static node *readable(builder *b, const attention *a, node *x)
{
    return a->flash ? gpu_aligned(b, x) : gpu_dense(b, x);
}

/* Gives [head_dim, heads, queries, lanes]. */
static node *attend_block(builder *b, const attention *a, node *q, node *mask)
{
    const attention_layer *layer = a->layer;
    if (a->flash) {
        node *y = GGML(flash_attn_ext, q, a->keys, a->values, mask, layer->scale, 0, 0);
        ggml_flash_attn_ext_set_prec(y, GGML_PREC_F32);
        return y;
    }
    node *scores = gpu_matmul(b, a->keys, q);
    if (layer->bias) scores = GGML(add, scores, biases(b, a, scores));
    if (layer->relative_keys) scores = GGML(add, scores, relative_scores(b, a, q));
    node *weights = GGML(soft_max_ext, scores, mask, layer->scale, 0);
    node *sums = gpu_matmul(b, a->values, weights);
    if (layer->relative_keys) sums = GGML(add, sums, relative_sums(b, a, weights));
    return GGML(cont, GGML(permute, sums, 0, 2, 1, 3));
}

/* Even a mask that all lanes could share is repeated, since CUDA's fused kernel reads a plane for
 * each lane when it looks for keys to skip. */
static node *block_mask(builder *b, const attention *a, int64_t queries)
{
    if (!a->mask.fill) return NULL;
    const int64_t lanes = a->keys->ne[3];
    feed mask = a->mask;
    mask.facts[FIRST_QUERY] = a->first;
    mask.facts[QUERIES] = queries;
    mask.width = a->keys->ne[1];
    mask.rows = queries * lanes;
    mask.type = GGML_TYPE_F16;
    return GGML(reshape_4d, gpu_feed(b, mask), mask.width, queries, 1, lanes);
}

static int queries_in_block(const op_job *j, int64_t keys)
{
    return (int)MAX(1, MOST_SCORES / keys / (j->op->channels / j->op->attention.head_dim));
}

/* The queries are [channels, rows], lane after lane, and so is the result. */
static node *attend(builder *b, const op_job *j, attention a, node *queries)
{
    const int64_t lanes = a.keys->ne[3], count = queries->ne[1] / lanes;
    const int block = a.flash ? MOST_FLASH_QUERIES : queries_in_block(j, a.keys->ne[1] * lanes);
    queries = readable(b, &a, queries);
    node *all = NULL;
    for (; a.first < count; a.first += block) {
        const span some = { a.first, MIN(count, a.first + block) };
        node *q = heads_of(b, queries, a.layer->head_dim, some, lanes, count);
        node *y = attend_block(b, &a, q, block_mask(b, &a, q->ne[1]));
        all = gpu_stack(b, all, GGML(reshape_3d, y, queries->ne[0], q->ne[1], lanes));
    }
    return GGML(reshape_2d, all, queries->ne[0], queries->ne[1]);
}

/* ---- Keys from the rows of the run ----------------------------------------------------------- */

/* Sequences of `length` rows each, within `rows` of the job. */
static node *attend_rows(builder *b, const op_job *j, span rows, int length, bool causal)
{
    const attention_layer *layer = &j->op->attention;
    const int count = (int)(rows.end - rows.first) / length;
    attention a = { layer, .flash = !b->exact && !layer->bias && !layer->relative_keys &&
                                    gpu_has_flash(b->device, layer->head_dim, GGML_TYPE_F32) };
    node **const parts[] = { &a.keys, &a.values };
    for (int i = 0; i < 2; i++)
        *parts[i] = heads_of(b, readable(b, &a, gpu_input_rows(b, j, 1 + i, rows)), layer->head_dim,
                             (span){ 0, length }, count, length);
    if (!a.flash) a.values = GGML(cont, GGML(transpose, a.values));
    if (causal || layer->window)
        a.mask = (feed){ fill_row_mask, .facts = { 0, causal, layer->window }, .constant = true };
    return attend(b, j, a, gpu_input_rows(b, j, 0, rows));
}

/* Adjacent sequences of one length go together, as a batch. */
static node *attend_sequences(builder *b, const op_job *j)
{
    const attention_layer *layer = &j->op->attention;
    const sequence alone = { .rows = j->rows };
    const sequence *s = j->sequences.count ? j->sequences.items : &alone;
    const sequence *end = s + MAX(1, j->sequences.count);
    node *all = NULL;
    for (int64_t first = 0, count; s < end; first += count * s->rows, s += count) {
        count = 1;
        if (s->rows == 0) continue;
        const int most =
            layer->relative_keys ? 1 : MIN(queries_in_block(j, s->rows) / s->rows, 1024);
        while (count < most && s + count < end && s[count].rows == s->rows &&
               s[count].unmasked == s->unmasked)
            count++;
        all = gpu_stack(b, all,
                        attend_rows(b, j, (span){ first, first + count * s->rows }, s->rows,
                                    layer->causal && !s->unmasked));
    }
    return all;
}

/* ---- Keys from a cache ----------------------------------------------------------------------- */

static node *indices(builder *b, feed description, int64_t count)
{
    description.width = count;
    description.rows = 1;
    description.type = GGML_TYPE_I32;
    return gpu_feed(b, description);
}

static void store_kv(builder *b, const op_job *j, const cell_pool *p, int input)
{
    const int slot = j->op->attention.slot, channels = j->op->in[input]->channels;
    node *cells = indices(b, (feed){ .fill = fill_new_cells }, j->rows);
    node *keys = gpu_aligned(b, gpu_input(b, j, input)), *values = gpu_input(b, j, input + 1);
    gpu_root(b, GGML(set_rows, gpu_pool_keys(b, p, slot), keys, cells));

    node *to = gpu_pool_values(b, p, slot);
    if (p->flash) {
        values = gpu_aligned(b, values);
    } else { /* A value's channels go to different rows, so each is set as a row of its own. */
        values = GGML(reshape_3d, gpu_dense(b, values), 1, channels, j->rows);
        values = GGML(permute, values, 0, 2, 1, 3);
        to = GGML(reshape_3d, to, 1, p->cells, channels);
    }
    gpu_root(b, GGML(set_rows, to, values, cells));
}

static node *attend_lanes(builder *b, const op_job *j, const lane_layout *layout, int group,
                          node *queries)
{
    const attention_layer *layer = &j->op->attention;
    const lane_group *g = ITEMS(lane_group, layout->groups) + group;
    const cell_pool *p = layout->pool;
    const span cells = { g->first, g->first + g->cells };
    const int head_dim = layer->head_dim;
    attention a = { layer, p->flash,
                    .mask = { g->masked ? fill_lane_mask : NULL,
                              .facts = { 0, layer->causal, layer->window, layer->keys, group } } };
    a.keys = heads_of(b, gpu_pool_keys(b, p, layer->slot), head_dim, cells, g->lanes, g->stride);
    node *v = gpu_pool_values(b, p, layer->slot);
    a.values = p->flash ? heads_of(b, v, head_dim, cells, g->lanes, g->stride)
                        : GGML(view_4d, v, g->cells, head_dim, p->shape.heads, g->lanes, v->nb[1],
                               head_dim * v->nb[1], g->stride * v->nb[0], g->first * v->nb[0]);
    return attend(b, j, a, gpu_rows(b, queries, g->first_query, (int64_t)g->lanes * g->queries));
}

static node *attend_cells(builder *b, const op_job *j, const lane_layout *layout)
{
    feed order = { fill_order, .facts = { j->op->attention.keys, true } };
    node *queries = gpu_input(b, j, 0), *all = NULL;
    if (!layout->in_order)
        queries = GGML(get_rows, gpu_aligned(b, queries),
                       indices(b, order, COUNT_IN(lane_query, layout->queries)));
    for (int group = 0; group < COUNT_IN(lane_group, layout->groups); group++)
        all = gpu_stack(b, all, attend_lanes(b, j, layout, group, queries));
    order.facts[TO_LANES] = false;
    return layout->in_order ? all : GGML(get_rows, all, indices(b, order, j->rows));
}

node *gpu_attention(builder *b, const op_job *j)
{
    const key_source keys = j->op->attention.keys;
    const lane_layout *layout = gpu_lanes(b->device, keys);
    if (keys == KEYS_OF_ROWS || !layout->pool) return attend_sequences(b, j);
    gpu_use(b, layout->pool);
    if (keys == KEYS_IN_CACHE) store_kv(b, j, layout->pool, j->op->op == OP_STORE_KV ? 0 : 1);
    return j->op->op == OP_STORE_KV ? gpu_zeros(b, 1, j->rows, 1) : attend_cells(b, j, layout);
}
