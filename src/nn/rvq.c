#include "nn/rvq.h"

#include <math.h>

static bool has_room(const rvq *q, net *n, int entries)
{
    if (q->levels == RVQ_MAX_LEVELS) net_refuse(n, "has more than %d codebooks", RVQ_MAX_LEVELS);
    if (q->levels && entries != q->entries) net_refuse(n, "has codebooks of unequal sizes");
    return !graph_failed(n->graph);
}

static conv_layer load_f32(net *n, conv_weights w)
{
    const type_set usual = n->allowed;
    n->allowed = TYPE_BIT(TYPE_F32);
    const conv_layer layer = net_load_conv(n, w);
    n->allowed = usual;
    return layer;
}

static conv_layer load_scores(net *n, const embedding_layer *size, float *table, float *bias)
{
    const conv_shape shape = { size->channels, size->entries, .taps = 1, .stride = 1,
                               .dilation = 1 };
    return load_f32(n, (conv_weights){ shape, table, bias });
}

static embedding_layer load_table(net *n, const float *table, int entries, int width)
{
    return (embedding_layer){ net_load(n, table, (size_t)entries * width), entries, width };
}

static double squared_length(const float *x, int width)
{
    double sum = 0;
    for (int c = 0; c < width; c++)
        sum += (double)x[c] * x[c];
    return sum;
}

static void scale(float *x, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++)
        x[i] *= factor;
}

/* The nearest e to x has the greatest x . e - |e|^2 / 2. */
void rvq_add_nearest(rvq *q, net *n, float *table, int entries)
{
    if (!has_room(q, n, entries)) return;
    rvq_level *level = &q->level[q->levels++];
    q->entries = entries;
    if (q->decodes) level->entries = load_table(n, table, entries, q->width);
    if (!q->encodes) return;

    graph_fail(n->graph, buffer_reserve(&n->bias, entries * sizeof(float)));
    if (graph_failed(n->graph)) return;
    float *bias = (float *)n->bias.data;
    for (int e = 0; e < entries; e++)
        bias[e] = (float)(-squared_length(table + (size_t)e * q->width, q->width) / 2);
    level->scores = load_scores(n, &(embedding_layer){ NULL, entries, q->width }, table, bias);
    scale(table, (size_t)entries * q->width, -1);
    level->minus_entries = load_table(n, table, entries, q->width);
}

void rvq_add_projected(rvq *q, net *n, name in, name table, name out)
{
    int dims[2] = { 0 };
    float *rows = net_read(n, table, 2, dims);
    const int entries = dims[0], narrow = dims[1];
    if (!has_room(q, n, entries)) return;
    rvq_level *level = &q->level[q->levels++];
    q->entries = entries;
    level->entries = load_table(n, rows, entries, narrow);
    if (q->encodes) {
        for (float *row = rows; row < rows + (size_t)entries * narrow; row += narrow)
            scale(row, narrow, (float)(1 / fmax(sqrt(squared_length(row, narrow)), 1e-12)));
        level->scores = load_scores(n, &level->entries, rows, NULL);
        level->in = load_f32(n, net_read_conv(n, in, q->width, (conv_form){ .outputs = narrow }));
    }
    const conv_weights back = net_read_conv(n, out, narrow, (conv_form){ .outputs = q->width });
    if (q->decodes) level->out = load_f32(n, back);
    if (!q->encodes || !back.weight) return;
    scale(back.weight, (size_t)narrow * q->width * back.shape.taps, -1);
    scale(back.bias, q->width, -1);
    level->minus_out = load_f32(n, back);
}

/* sum + the table's row, through the projection if there is one. `sum` may be NULL. */
static const tensor *add_entry(graph *g, const tensor *sum, const embedding_layer *table,
                               const conv_layer *projection, const tensor *id)
{
    const tensor *entry = op_embed(g, table, id);
    if (projection->shape.taps) return op_conv(g, projection, entry, (conv_extras){ .add = sum });
    return sum ? op_add(g, sum, entry) : entry;
}

static void record_encoder(const rvq *q, graph *g, int levels)
{
    const tensor *rest = op_input(g, q->width), *ids = NULL;
    for (const rvq_level *l = q->level; l < q->level + levels; l++) {
        const bool projected = l->in.shape.taps;
        const tensor *x = projected ? op_conv(g, &l->in, rest, (conv_extras){ 0 }) : rest;
        const tensor *id = op_argmax(g, op_conv(g, &l->scores, x, (conv_extras){ 0 }));
        rest = add_entry(g, rest, projected ? &l->entries : &l->minus_entries, &l->minus_out, id);
        ids = ids ? op_concat(g, ids, id) : id;
    }
    if (ids) graph_output(g, ids);
}

static void record_decoder(const rvq *q, graph *g, int levels)
{
    const tensor *ids = op_input(g, levels), *sum = NULL;
    for (int i = 0; i < levels; i++)
        sum = add_entry(g, sum, &q->level[i].entries, &q->level[i].out, op_columns(g, ids, i, 1));
    if (sum) graph_output(g, sum);
}

utter_status rvq_finish(rvq *q, const net *n)
{
    TRY(graph_status(n->graph));
    for (int i = 0; q->encodes && i < q->levels; i++) {
        if (!(q->encode[i] = graph_new())) return fail_memory();
        record_encoder(q, q->encode[i], i + 1);
        TRY(graph_status(q->encode[i]));
    }
    for (int i = 0; q->decodes && i < q->levels; i++) {
        if (!(q->decode[i] = graph_new())) return fail_memory();
        record_decoder(q, q->decode[i], i + 1);
        TRY(graph_status(q->decode[i]));
    }
    return UTTER_OK;
}

void rvq_free(rvq *q)
{
    for (int i = 0; i < q->levels; i++) {
        graph_free(q->encode[i]);
        graph_free(q->decode[i]);
    }
}

enum { TILE_FRAMES = 384 };

utter_status rvq_append(const rvq *q, bool encodes, int levels, const flow_setting *how,
                        flow **chain)
{
    if (levels < 1 || levels > q->levels)
        return fail(UTTER_EINVAL, "the model has no codes of %d codebooks; use 1 to %d", levels,
                    q->levels);
    /* The rows are frames, so a tile limited only by the CPU's cache could hold minutes of
     * audio. */
    return flow_through_tiles(chain, (encodes ? q->encode : q->decode)[levels - 1], TILE_FRAMES,
                              how);
}
