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
    if (graph_failed(n->graph)) return (matrix){ 0 };
    const matrix_part all = {
        w, bias, shape[0], 0, shape[0], 0, .columns = n->inputs_first ? outputs : 0
    };
    return (matrix){ n->file, shape[1], shape[0], { all }, 1, NULL };
}

matrix matrix_pick(matrix m, int first, int runs, int run, int period)
{
    matrix_part *part = m.parts;
    m.outputs = part->rows = runs * run;
    part->first = first;
    part->run = run;
    part->period = period;
    return m;
}

matrix matrix_unpair(matrix m, int depth)
{
    m.parts[0].paired = depth;
    return m;
}

matrix matrix_stack(matrix a, matrix b)
{
    if (!a.part_count || !b.part_count) return (matrix){ 0 };
    for (int i = 0; i < b.part_count; i++)
        a.parts[a.part_count++] = b.parts[i];
    a.outputs += b.outputs;
    return a;
}

static int stored_row(const matrix_part *part, int row)
{
    const int depth = part->paired, half = depth / 2;
    if (depth) row = row / depth * depth + row % half * 2 + row % depth / half;
    return part->first + row / part->run * part->period + row % part->run;
}

/* Turns a row of the matrix into a stored row of the part that is returned. */
static const matrix_part *part_of(const matrix *m, int *row)
{
    const matrix_part *part = m->parts;
    while (*row >= part->rows)
        *row -= part++->rows;
    *row = stored_row(part, *row);
    return part;
}

bool matrix_is_quantised(const matrix *m)
{
    return m->part_count && m->parts[0].weight->type > WEIGHT_BF16;
}

utter_status matrix_read_row(const matrix *m, int row, float *values)
{
    const matrix_part *part = part_of(m, &row);
    TRY(part->columns ? weights_read_column(m->file, part->weight, part->columns, row, values)
                      : weights_read_rows(m->file, part->weight, row, 1, values));
    for (int i = 0; m->centre && i < m->inputs; i++)
        values[i] -= m->centre[i];
    return UTTER_OK;
}

static utter_status read_part_bias(const weight_file *file, const matrix_part *part, float *values)
{
    float *stored = malloc(part->bias->count * sizeof *stored);
    const utter_status status = stored ? weights_read(file, part->bias, stored) : fail_memory();
    for (int i = 0; status == UTTER_OK && i < part->rows; i++)
        values[i] = stored[stored_row(part, i)];
    free(stored);
    return status;
}

utter_status matrix_read_bias(const matrix *m, float *values)
{
    memset(values, 0, m->outputs * sizeof *values);
    for (const matrix_part *p = m->parts; p < m->parts + m->part_count; values += p++->rows)
        if (p->bias) TRY(read_part_bias(m->file, p, values));
    return UTTER_OK;
}

static utter_status read_row(const void *m, int row, float *values)
{
    return matrix_read_row(m, row, values);
}

/* A thread's rows mostly follow each other, so it gives back the pages that it has left behind. */
static const void *stored_blocks(const void *user, int row)
{
    enum { ROWS_HELD = 1024 };
    const matrix *m = user;
    const weight *w = part_of(m, &row)->weight;
    const size_t bytes = weight_row_bytes(w);
    const char *blocks = (const char *)w->data + row * bytes;
    if (row && row % ROWS_HELD == 0)
        weights_release(m->file, blocks - ROWS_HELD * bytes, ROWS_HELD * bytes);
    return blocks;
}

static bool is_stored_as(const matrix *m, weight_type type)
{
    for (int i = 0; i < m->part_count; i++)
        if (m->parts[i].weight->type != type || m->parts[i].columns) return false;
    return !m->centre;
}

/* Other quantised types have no kernel. They go to 8 bits, which adds little to their own error. */
static utter_status load(net *n, const matrix *m, conv_layer *layer)
{
    TRY(buffer_reserve(&n->bias, m->outputs * sizeof(float)));
    TRY(matrix_read_bias(m, (float *)n->bias.data));

    const bool kept = n->keep_blocks && matrix_is_quantised(m), q4 = is_stored_as(m, WEIGHT_Q4_0);
    const bool exact = kept && (q4 || is_stored_as(m, WEIGHT_Q8_0));
    const row_source rows = { m, read_row, exact ? stored_blocks : NULL };
    const type_set eight_bits = TYPE_BIT(TYPE_Q8) | (n->allowed & TYPE_BIT(TYPE_Q8X8));
    TRY(n->backend->load_linear(n->backend, layer,
                                !kept ? n->allowed
                                : q4  ? TYPE_BIT(TYPE_Q4)
                                      : eight_bits,
                                &rows, (const float *)n->bias.data));
    n->used |= TYPE_BIT(layer->type);
    for (int i = 0; i < m->part_count; i++) {
        const weight *w = m->parts[i].weight;
        weights_release(m->file, w->data, w->shape[0] * weight_row_bytes(w));
    }
    return UTTER_OK;
}

const tensor *nn_linear(net *n, matrix m, const tensor *x, conv_extras extras)
{
    conv_layer layer = { .shape = { m.inputs, m.outputs, .taps = 1, .stride = 1, .dilation = 1 } };
    if (n->backend && !graph_failed(n->graph)) graph_fail(n->graph, load(n, &m, &layer));
    return op_conv(n->graph, &layer, x, extras);
}
