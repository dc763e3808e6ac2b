/* Writes matrices to GGUF under new names, [outputs][inputs] whatever their source's layout. */
#ifndef UTTER_NN_LINEAR_GGUF_H
#define UTTER_NN_LINEAR_GGUF_H

#include "nn/linear.h"
#include "weights/gguf_writer.h"

/* Starts zeroed, apart from the first two fields. The writer and the matrices' files must last
 * until `out` is finished. */
typedef struct {
    gguf_writer *out;
    bool keep_blocks; /* A quantised matrix stays in Q4_0, or else becomes Q8_0. */

    bool wrote_q4;
    utter_status status; /* to check before finishing */
    struct held_matrix *held;
    matrix current;          /* the matrix being written */
    buffer transposes, rows; /* of `current` */
} matrix_writer;

void matrix_writer_free(matrix_writer *w);

/* Rows that blocks do not divide are stored in F16. */
void matrix_put(matrix_writer *w, name to, matrix m, weight_type type);
void matrix_put_bias(matrix_writer *w, name to, matrix m);

/* Finds a vector, and writes it in F32. */
void vector_put(matrix_writer *w, name to, net *n, name from, int count);

#endif
