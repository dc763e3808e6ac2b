/* Linear layers. Their weights go from the file to the back end some rows at a time, so a large
 * matrix is never held as floats, and rows may be picked and joined on the way. */
#ifndef UTTER_NN_LINEAR_H
#define UTTER_NN_LINEAR_H

#include "nn/net.h"

enum { MATRIX_MAX_SLICES = 16 };

/* Rows from one tensor. Row i of the slice is stored row first + i / run * period + i % run. */
typedef struct {
    const weight *weight, *bias; /* The bias may be NULL. */
    int rows, first, run, period;
    int columns;      /* If not 0, the tensor is the transpose, with this many columns. */
    int paired;       /* If not 0, the head_dim for matrix_unpair(). */
    size_t copied_at; /* where matrix_prepare() put a transpose */
} matrix_slice;

/* A stack of slices. After a failure it has none. */
typedef struct {
    const weight_file *file;
    int inputs, outputs;
    matrix_slice slices[MATRIX_MAX_SLICES];
    int slice_count;
    const float *centre;    /* [inputs], subtracted from every row; may be NULL */
    const char *transposes; /* from matrix_prepare() */
} matrix;

/* LAYER.weight, of [outputs][inputs] or a convolution's one tap, and LAYER.bias. `outputs` of 0
 * accepts any number, unless n->inputs_first is set. */
matrix net_matrix(net *n, name layer, int outputs, int inputs, bool biased);

/* Selects rows of a matrix from net_matrix(): `runs` runs of `run` rows, which start `period`
 * apart. */
matrix matrix_pick(matrix m, int first, int runs, int run, int period);

/* Undoes llama.cpp's order for queries and keys, in which row i + head_dim / 2 follows row i. */
matrix matrix_unpair(matrix m, int head_dim);

/* The rows of a, and then those of b. */
matrix matrix_stack(matrix a, matrix b);

bool matrix_is_quantised(const matrix *m);

/* With n->inputs_first, a matrix's rows are columns in the file. This call copies its tensors into
 * `room`, and must precede any read of its rows. Other matrices are left alone. */
utter_status matrix_prepare(matrix *m, buffer *room);

utter_status matrix_read_rows(const matrix *m, int first, int count, float *values);
utter_status matrix_read_row(const matrix *m, int row, float *values);

/* A slice with no bias gives zeros. */
utter_status matrix_read_bias(const matrix *m, float *values);

const tensor *nn_linear(net *n, matrix m, const tensor *x, conv_extras extras);

/* Finds and applies a layer with a bias. `outputs` may be ANY_WIDTH. */
const tensor *nn_dense(net *n, name layer, const tensor *x, int outputs);

#endif
