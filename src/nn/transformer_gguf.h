/* Writes a transformer to GGUF, from any layout to one with separate q, k and v. */
#ifndef UTTER_NN_TRANSFORMER_GGUF_H
#define UTTER_NN_TRANSFORMER_GGUF_H

#include "nn/linear_gguf.h"
#include "nn/transformer.h"

/* `keys` is the type of q and k, and `usual` that of the other matrices. Failures stick to the
 * net's graph and the writer. */
void transformer_put(matrix_writer *w, net *n, const transformer_shape *shape,
                     const transformer_names *from, const transformer_names *to, weight_type usual,
                     weight_type keys);

#endif
