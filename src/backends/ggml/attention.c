/* Attention as two matmuls and a softmax, on blocks of queries so that the scores stay bounded. */
#include <math.h>

#include "backends/ggml/cache.h"

enum { MOST_SCORES = 1 << 24 };

/* ---- What the host works out for each run ---------------------------------------------------- */

enum { FIRST_QUERY, FIRST_CELL, IS_CAUSAL, WINDOW, KEYS };

/* The keys, out of `length` positions, that a query may see. */
static span visible(const feed *f, int query, int length, bool unmasked)
{
    const int64_t window = f->facts[WINDOW] ? f->facts[WINDOW] : length;
    const bool causal = f->facts[IS_CAUSAL] && !unmasked;
    return (span){ MAX(0, query - window), causal ? query + 1 : MIN(length, query + window + 1) };
}

static void fill_row_mask(const device *d, const feed *f, sequence_list sequences, void *values)
{
    (void)d, (void)sequences;
    float *mask = values;
    for (int row = 0; row < f->rows; row++) {
        const span seen = visible(f, (int)f->facts[FIRST_QUERY] + row, (int)f->width, false);
        for (int key = 0; key < f->width; key++)
            *mask++ = key >= seen.first && key < seen.end ? 0 : -INFINITY;
    }
}

static void show(const feed *f, float *mask, const kv_cache *cache, span positions)
{
    for (int64_t at = positions.first; at < positions.end; at++)
        mask[cell_of(cache, (int)at) - f->facts[FIRST_CELL]] = 0;
}

static void fill_cell_mask(const device *d, const feed *f, sequence_list sequences, void *values)
{
    (void)d;
    float *mask = values;
    for (int64_t i = 0; i < f->width * f->rows; i++)
        mask[i] = -INFINITY;
    const sequence *s = sequences.items;
    for (int i = 0, row = (int)f->facts[FIRST_QUERY]; i < f->rows; i++, row++, mask += f->width) {
        while (row >= s->rows)
            row -= s++->rows;
        if (f->facts[KEYS] == KEYS_OF_CONTEXT) {
            show(f, mask, s->context, (span){ 0, s->context_rows });
        } else {
            show(f, mask, s->prefix, (span){ 0, s->prefix_rows });
            show(f, mask, s->cache, visible(f, s->past + row, s->past + s->rows, s->unmasked));
        }
    }
}

static void fill_new_cells(const device *d, const feed *f, sequence_list sequences, void *values)
{
    (void)d, (void)f;
    int32_t *cells = values;
    for (const sequence *s = sequences.items; s < sequences.items + sequences.count; s++)
        for (int row = 0; row < s->rows; row++)
            *cells++ = cell_of(s->cache, s->past + row);
}

/* ---- Relative positions ---------------------------------------------------------------------- */

/* A block of queries, from one sequence or from several of one length. */
typedef struct {
    const attention_layer *layer;
    node *keys;   /* [head_dim, keys, key heads, sequences] */
    node *values; /* [keys, head_dim, key heads, sequences] */
    node *mask;   /* [keys, queries], or NULL */
    int first;    /* the first query's position, for relative ones */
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

/* From [channels, rows] to [head_dim, rows, heads, sequences]. */
static node *heads_of(builder *b, node *x, int head_dim, int64_t sequences)
{
    x = GGML(reshape_4d, gpu_dense(b, x), head_dim, x->ne[0] / head_dim, x->ne[1] / sequences,
             sequences);
    return GGML(permute, x, 0, 2, 1, 3);
}

static node *attend(builder *b, const attention *a, node *queries)
{
    const attention_layer *layer = a->layer;
    node *q = heads_of(b, queries, layer->head_dim, a->keys->ne[3]);
    node *scores = gpu_matmul(b, a->keys, q);
    if (layer->bias) scores = GGML(add, scores, biases(b, a, scores));
    if (layer->relative_keys) scores = GGML(add, scores, relative_scores(b, a, q));
    node *weights = GGML(soft_max_ext, scores, a->mask, layer->scale, 0);
    node *sums = gpu_matmul(b, a->values, weights);
    if (layer->relative_keys) sums = GGML(add, sums, relative_sums(b, a, weights));
    return GGML(reshape_2d, GGML(cont, GGML(permute, sums, 0, 2, 1, 3)), queries->ne[0],
                queries->ne[1]);
}

static int queries_in_block(const op_job *j, int keys)
{
    return (int)MAX(1, MOST_SCORES / keys / (j->op->channels / j->op->attention.head_dim));
}

/* Sequences of `length` rows each, within `rows` of the job. There are several only if they fit one
 * block. */
static node *attend_rows(builder *b, const op_job *j, span rows, int length, bool causal)
{
    const attention_layer *layer = &j->op->attention;
    const int count = (int)(rows.end - rows.first) / length, block = queries_in_block(j, length);
    attention a = { .layer = layer };
    a.keys = heads_of(b, gpu_input_rows(b, j, 1, rows), layer->head_dim, count);
    a.values = heads_of(b, gpu_input_rows(b, j, 2, rows), layer->head_dim, count);
    a.values = GGML(cont, GGML(transpose, a.values));

    node *all = NULL;
    for (; a.first < length; a.first += block) {
        const int queries = MIN(block, length - a.first);
        if (causal || layer->window)
            a.mask =
                gpu_feed(b, (feed){ fill_row_mask, .facts = { a.first, 0, causal, layer->window },
                                    .width = length, .rows = queries });
        const span some = { rows.first + a.first, rows.first + a.first + (int64_t)queries * count };
        all = gpu_stack(b, all, attend(b, &a, gpu_input_rows(b, j, 0, some)));
    }
    return all;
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

/* A value's channels go to different rows of the pool, so each is set as a row of its own. */
static void store_kv(builder *b, const op_job *j, const cell_pool *p, int input)
{
    const int slot = j->op->attention.slot, channels = j->op->in[input]->channels;
    node *cells =
        gpu_feed(b, (feed){ fill_new_cells, .width = j->rows, .rows = 1, .type = GGML_TYPE_I32 });
    node *keys = gpu_dense(b, gpu_input(b, j, input));
    gpu_root(b, GGML(set_rows, gpu_pool_keys(b, p, slot), keys, cells));

    node *values = GGML(reshape_3d, gpu_dense(b, gpu_input(b, j, input + 1)), 1, channels, j->rows);
    node *to = GGML(reshape_3d, gpu_pool_values(b, p, slot), 1, p->cells, channels);
    gpu_root(b, GGML(set_rows, to, GGML(permute, values, 0, 2, 1, 3), cells));
}

static node *attend_cells(builder *b, const op_job *j, cell_span cells)
{
    const attention_layer *layer = &j->op->attention;
    node *keys = gpu_rows(b, gpu_pool_keys(b, cells.pool, layer->slot), cells.first, cells.count);
    node *values = gpu_pool_values(b, cells.pool, layer->slot);
    attention a = { layer, .keys = heads_of(b, keys, layer->head_dim, 1) };
    a.values = GGML(view_3d, values, cells.count, layer->head_dim, cells.pool->shape.heads,
                    values->nb[1], layer->head_dim * values->nb[1], cells.first * sizeof(float));

    node *all = NULL;
    for (int first = 0, block = queries_in_block(j, cells.count); first < j->rows; first += block) {
        const span some = { first, MIN(j->rows, first + block) };
        const feed mask = {
            fill_cell_mask,
            .facts = { first, cells.first, layer->causal, layer->window, layer->keys },
            .width = cells.count,
            .rows = some.end - first,
        };
        a.mask = gpu_feed(b, mask);
        all = gpu_stack(b, all, attend(b, &a, gpu_input_rows(b, j, 0, some)));
    }
    return all;
}

node *gpu_attention(builder *b, const op_job *j)
{
    const key_source keys = j->op->attention.keys;
    const cell_span cells =
        keys == KEYS_OF_ROWS ? (cell_span){ 0 } : gpu_cells_of(j->sequences, keys);
    if (!cells.pool) return attend_sequences(b, j);
    gpu_use(b, cells.pool);
    if (keys == KEYS_IN_CACHE) store_kv(b, j, cells.pool, j->op->op == OP_STORE_KV ? 0 : 1);
    return j->op->op == OP_STORE_KV ? gpu_zeros(b, 1, j->rows, 1) : attend_cells(b, j, cells);
}
