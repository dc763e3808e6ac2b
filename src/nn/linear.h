/* Linear layers. Their weights go from the file to the back end some rows at a time, so a large
 * one is never held as floats, and rows may be picked and joined on the way. */
#ifndef UTTER_NN_LINEAR_H
#define UTTER_NN_LINEAR_H

#include "nn/net.h"

enum { MATRIX_MAX_SLICES = 16 };

/* Row i of a part is stored row first + i / run * period + i % run. */
typedef struct {
    const weight *weight, *bias; /* The bias may be NULL. */
    int rows, first, run, period;
    int columns; /* If not 0, the tensor is the transpose, and has this many. */
    int paired;  /* If not 0, each head of this many rows is stored with its halves shuffled. */
    size_t copied_at; /* where matrix_prepare() put a transpose */
} matrix_slice;

/* After a failure it has no parts. */
typedef struct {
    const weight_file *file;
    int inputs, outputs;
    matrix_slice slices[MATRIX_MAX_SLICES];
    int slice_count;
    const float *centre;    /* [inputs], taken from every row; may be NULL */
    const char *transposes; /* from matrix_prepare() */
} matrix;

/* LAYER.weight, of [outputs][inputs] or a convolution's one tap, and LAYER.bias. Any number of
 * outputs matches 0, unless n->inputs_first is set. */
matrix net_matrix(net *n, name layer, int outputs, int inputs, bool biased);

/* Of a matrix from net_matrix(): `runs` runs of `run` rows, which start `period` apart. */
matrix matrix_pick(matrix m, int first, int runs, int run, int period);

/* Undoes llama.cpp's order for queries and keys, in which row i + head_dim / 2 follows row i. */
matrix matrix_unpair(matrix m, int head_dim);

/* The rows of a, and then those of b. */
matrix matrix_stack(matrix a, matrix b);

bool matrix_is_quantised(const matrix *m);

/* Rows of a matrix with n->inputs_first are columns in the file, and can be read only after this,
 * which copies its tensors into `room`. It does nothing to other matrices. */
utter_status matrix_prepare(matrix *m, buffer *room);

utter_status matrix_read_rows(const matrix *m, int first, int count, float *values);
utter_status matrix_read_row(const matrix *m, int row, float *values);

/* Zeros where there is none. */
utter_status matrix_read_bias(const matrix *m, float *values);

const tensor *nn_linear(net *n, matrix m, const tensor *x, conv_extras extras);

#endif
