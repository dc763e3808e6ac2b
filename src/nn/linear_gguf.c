#include "nn/linear_gguf.h"

#include <stdlib.h>
#include <string.h>

#include "graph/blocks.h"

/* The file's writer reads the values last, so each matrix needs a place until then. */
typedef struct held_matrix {
    matrix matrix; /* first, so that the two pointers convert */
    matrix_writer *writer;
    struct held_matrix *next;
} held_matrix;

void matrix_writer_free(matrix_writer *w)
{
    for (held_matrix *next; w->held; w->held = next) {
        next = w->held->next;
        free(w->held);
    }
    buffer_free(&w->transposes);
    buffer_free(&w->rows);
}

static void put(matrix_writer *w, const weight *form, gguf_row_reader read, const matrix *m)
{
    held_matrix *held = malloc(sizeof *held);
    if (!held) {
        w->status = fail_memory();
        return;
    }
    *held = (held_matrix){ *m, w, w->held };
    w->held = held;
    gguf_put_tensor(w->out, form, read, held);
}

/* The file's writer asks for each row in turn. */
static utter_status read_row(const void *user, int64_t row, float *values)
{
    enum { BATCH = 32 };
    const held_matrix *held = user;
    matrix_writer *w = held->writer;
    const size_t row_bytes = held->matrix.inputs * sizeof *values;
    if (row == 0) {
        w->current = held->matrix;
        TRY(matrix_prepare(&w->current, &w->transposes));
        TRY(buffer_reserve(&w->rows, BATCH * row_bytes));
    }
    if (row % BATCH == 0)
        TRY(matrix_read_rows(&w->current, (int)row, (int)MIN(BATCH, w->current.outputs - row),
                             (float *)w->rows.data));
    memcpy(values, w->rows.data + row % BATCH * row_bytes, row_bytes);
    return UTTER_OK;
}

static utter_status read_bias(const void *m, int64_t row, float *values)
{
    (void)row;
    return matrix_read_bias(m, values);
}

void matrix_put(matrix_writer *w, name to, matrix m, weight_type type)
{
    if (w->keep_blocks && matrix_is_quantised(&m))
        type = m.slices[0].weight->type == WEIGHT_Q4_0 ? WEIGHT_Q4_0 : WEIGHT_Q8_0;
    w->wrote_q4 |= type == WEIGHT_Q4_0;
    if (type > WEIGHT_BF16 && m.inputs % BLOCK_VALUES) type = WEIGHT_F16;
    const size_t count = (size_t)m.outputs * m.inputs;
    put(w, &(weight){ to.text, type, 2, { m.outputs, m.inputs }, .count = count }, read_row, &m);
}

void matrix_put_bias(matrix_writer *w, name to, matrix m)
{
    put(w, &(weight){ to.text, WEIGHT_F32, 1, { m.outputs }, .count = m.outputs }, read_bias, &m);
}

void vector_put(matrix_writer *w, name to, net *n, name from, int count)
{
    const matrix_slice slice = { .bias = net_find(n, from, 1, &count),
                                 .rows = count,
                                 .run = count };
    matrix_put_bias(w, to, (matrix){ n->file, 0, count, { slice }, .slice_count = 1 });
}
