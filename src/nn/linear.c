#include "nn/linear.h"

#include <stdlib.h>
#include <string.h>

/* Inputs and outputs may each have several axes, such as heads and their channels. */
static const weight *find_transposed(net *n, name tensor_name, int outputs, int inputs)
{
    const weight *w = net_find_any(n, tensor_name);
    if (!w) return NULL;
    int64_t leading = 1;
    for (int axis = 0; axis < w->rank && leading < inputs; axis++)
        leading *= w->shape[axis];
    if (leading != inputs || w->count != (size_t)inputs * outputs)
        net_refuse(n, "has the wrong size in %s, which needs %d inputs and %d outputs",
                   tensor_name.text, inputs, outputs);
    return w;
}

matrix net_matrix(net *n, name layer, int outputs, int inputs, bool biased)
{
    int shape[3] = { outputs, inputs, 1 };
    const name stored = net_weight_name(n, layer);
    const weight *w = weights_find(n->file, stored.text);
    w = n->inputs_first ? find_transposed(n, stored, outputs, inputs)
                        : net_find(n, stored, w && w->rank == 3 ? 3 : 2, shape);
    const weight *bias = biased ? net_find(n, child(layer, "bias"), 1, shape) : NULL;
    if (!w || graph_failed(n->graph)) return (matrix){ 0 };
    matrix m = { n->file, shape[1], shape[0], .slice_count = 1 };
    m.slices[0] = (matrix_slice){
        w, bias, shape[0], 0, shape[0], 0, .columns = n->inputs_first ? outputs : 0
    };
    return m;
}

matrix matrix_pick(matrix m, int first, int runs, int run, int period)
{
    matrix_slice *slice = m.slices;
    m.outputs = slice->rows = runs * run;
    slice->first = first;
    slice->run = run;
    slice->period = period;
    return m;
}

matrix matrix_unpair(matrix m, int head_dim)
{
    m.slices[0].paired = head_dim;
    return m;
}

matrix matrix_stack(matrix a, matrix b)
{
    if (!a.slice_count || !b.slice_count) return (matrix){ 0 };
    for (int i = 0; i < b.slice_count; i++)
        a.slices[a.slice_count++] = b.slices[i];
    a.outputs += b.outputs;
    return a;
}

static int stored_row(const matrix_slice *slice, int row)
{
    const int head_dim = slice->paired, half = head_dim / 2;
    if (head_dim) row = row / head_dim * head_dim + row % half * 2 + row % head_dim / half;
    return slice->first + row / slice->run * slice->period + row % slice->run;
}

/* Rows of a matrix that follow each other in one tensor. */
typedef struct {
    const matrix_slice *slice;
    int first, count; /* as stored */
} stored_run;

/* The run that starts with `row`, and has at most `most` rows. */
static stored_run run_from(const matrix *m, int row, int most)
{
    const matrix_slice *slice = m->slices;
    while (row >= slice->rows)
        row -= slice++->rows;
    stored_run run = { slice, stored_row(slice, row), 1 };
    while (run.count < MIN(most, slice->rows - row) &&
           stored_row(slice, row + run.count) == run.first + run.count)
        run.count++;
    return run;
}

bool matrix_is_quantised(const matrix *m)
{
    return m->slice_count && m->slices[0].weight->type > WEIGHT_BF16;
}

utter_status matrix_prepare(matrix *m, buffer *room)
{
    buffer_set_size(room, 0);
    for (matrix_slice *p = m->slices; p < m->slices + m->slice_count; p++) {
        if (p->weight->order == WEIGHT_TRANSPOSED) p->columns = (int)p->weight->shape[0];
        const bool is_repeat = p > m->slices && p->weight == p[-1].weight;
        p->copied_at = is_repeat ? p[-1].copied_at : room->size;
        if (p->columns && !is_repeat) TRY(weights_append_stored(m->file, p->weight, room));
    }
    m->transposes = room->data;
    return UTTER_OK;
}

utter_status matrix_read_rows(const matrix *m, int first, int count, float *values)
{
    for (int done = 0; done < count;) {
        const stored_run run = run_from(m, first + done, count - done);
        const matrix_slice *p = run.slice;
        float *to = values + (size_t)done * m->inputs;
        TRY(p->columns ? weights_read_columns(m->file, p->weight, m->transposes + p->copied_at,
                                              p->columns, run.first, run.count, to)
                       : weights_read_rows(m->file, p->weight, run.first, run.count, to));
        done += run.count;
    }
    for (int row = 0; m->centre && row < count; row++, values += m->inputs)
        for (int i = 0; i < m->inputs; i++)
            values[i] -= m->centre[i];
    return UTTER_OK;
}

utter_status matrix_read_row(const matrix *m, int row, float *values)
{
    return matrix_read_rows(m, row, 1, values);
}

static utter_status read_slice_bias(const weight_file *file, const matrix_slice *slice,
                                    float *values)
{
    float *stored = malloc(slice->bias->count * sizeof *stored);
    const utter_status status = stored ? weights_read(file, slice->bias, stored) : fail_memory();
    for (int i = 0; status == UTTER_OK && i < slice->rows; i++)
        values[i] = stored[stored_row(slice, i)];
    free(stored);
    return status;
}

utter_status matrix_read_bias(const matrix *m, float *values)
{
    memset(values, 0, m->outputs * sizeof *values);
    for (const matrix_slice *p = m->slices; p < m->slices + m->slice_count; values += p++->rows)
        if (p->bias) TRY(read_slice_bias(m->file, p, values));
    return UTTER_OK;
}

/* A matrix as the back end's row_source. */
typedef struct {
    matrix matrix; /* first, so that the two pointers convert */
    buffer *room;
} loading;

static utter_status prepare(void *user)
{
    loading *l = user;
    return matrix_prepare(&l->matrix, l->room);
}

static utter_status read_rows(const void *m, int first, int count, float *values)
{
    return matrix_read_rows(m, first, count, values);
}

static utter_status read_blocks(const void *user, int first, int count, void *blocks)
{
    const matrix *m = user;
    for (int done = 0; done < count;) {
        const stored_run run = run_from(m, first + done, count - done);
        const weight *w = run.slice->weight;
        TRY(weights_read_stored(m->file, w, run.first, run.count,
                                (char *)blocks + done * weight_row_bytes(w)));
        done += run.count;
    }
    return UTTER_OK;
}

static bool is_stored_as(const matrix *m, weight_type type)
{
    for (int i = 0; i < m->slice_count; i++)
        if (m->slices[i].weight->type != type || m->slices[i].columns) return false;
    return !m->centre;
}

static utter_status load_matrix(const void *data, net *n, type_set allowed, conv_layer *layer)
{
    const matrix *m = data;
    TRY(buffer_reserve(&n->bias, m->outputs * sizeof(float)));
    TRY(matrix_read_bias(m, (float *)n->bias.data));

    const number_type type = n->backend->fastest_type(n->backend, allowed, &layer->shape);
    const bool exact =
        is_blocked(type) && is_stored_as(m, type == TYPE_Q4 ? WEIGHT_Q4_0 : WEIGHT_Q8_0);
    const row_source rows = { &(loading){ *m, &n->values }, read_rows, exact ? read_blocks : NULL,
                              prepare };
    return n->backend->load_linear(n->backend, layer, allowed, &rows, (const float *)n->bias.data);
}

/* Other quantised types have no kernel. They go to 8 bits, which adds little to their own error. */
static conv_layer load(net *n, const matrix *m)
{
    const conv_shape shape = { m->inputs, m->outputs, .taps = 1, .stride = 1, .dilation = 1 };
    layer_source source = { load_matrix, m, .size = sizeof *m };
    if (n->keep_blocks && matrix_is_quantised(m))
        source.blocks = is_stored_as(m, WEIGHT_Q4_0) ? IN_Q4 : IN_Q8;
    return net_load_layer(n, shape, source);
}

/* An entry of net.tied. A matrix is known by its first tensor and row. */
typedef struct {
    const weight *weight;
    int first;
    conv_layer layer;
} tied_matrix;

static conv_layer load_once(net *n, const matrix *m)
{
    const matrix_slice *start = m->slices;
    const tied_matrix *loaded = (const tied_matrix *)n->tied->data;
    for (size_t i = 0; i < n->tied->size / sizeof *loaded; i++)
        if (loaded[i].weight == start->weight && loaded[i].first == start->first)
            return loaded[i].layer;
    const tied_matrix entry = { start->weight, start->first, load(n, m) };
    graph_fail(n->graph, buffer_append(n->tied, &entry, sizeof entry));
    return entry.layer;
}

const tensor *nn_linear(net *n, matrix m, const tensor *x, conv_extras extras)
{
    const conv_layer layer = n->tied && n->backend ? load_once(n, &m) : load(n, &m);
    return net_note_op(n, op_conv(n->graph, &layer, x, extras));
}

const tensor *nn_dense(net *n, name layer, const tensor *x, int outputs)
{
    return nn_linear(n, net_matrix(n, layer, outputs, x->channels, true), x, (conv_extras){ 0 });
}
