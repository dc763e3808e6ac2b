/* Writes a model as one GGUF file. The model is opened with no back end, and meanwhile lists its
 * tensors here; their values are read at the end, a few rows at a time.
 *
 * A tensor that keeps its layout needs no code: the forward pass lists it in `found`. A family
 * whose files come in several layouts puts those tensors under the names of one. */
#ifndef UTTER_NN_CONVERTER_H
#define UTTER_NN_CONVERTER_H

#include "nn/precision.h"
#include "nn/transformer.h"
#include "weights/gguf_writer.h"

enum { CONVERTER_MAX_FILES = 8 };

typedef struct converter {
    gguf_writer *out; /* A family writes its keys here. */
    utter_precision precision;
    buffer found; /* for net.found */
    bool wrote_q4;

    graph *failures; /* keeps the first failure of any call below */
    buffer tensors;
    weight_file *files[CONVERTER_MAX_FILES]; /* the sources that are to be closed at the end */
    int file_count;
    matrix current;          /* the source whose rows are being written */
    buffer transposes, rows; /* its copied tensors, and a batch of its rows */
} converter;

/* Call converter_free() in any case. */
utter_status converter_init(converter *c, gguf_writer *out, utter_precision precision);
void converter_free(converter *c);

/* Reports the first failure, or else writes the file. The source files must still be open. */
utter_status converter_finish(converter *c);

/* Closes a source file once `c` is done with it, or at once if `c` is NULL. */
void converter_close_file(converter *c, weight_file *file);

/* ---- Tensors that a forward pass found ------------------------------------------------------- */

/* Replaces the start of the names that were found in `file`. A name is changed only once. */
void converter_rename(converter *c, const weight_file *file, const char *from, const char *to);

/* Moves the found tensors into the file, each of them once, in the types that `type_of` gives. */
typedef weight_type stored_type_fn(const found_tensor *t, utter_precision precision);
void converter_put_found(converter *c, stored_type_fn *type_of, utter_precision precision);

/* ---- Tensors under new names ----------------------------------------------------------------- */

/* A net that finds tensors as `layout` does, lists none, and whose failures stick to `c`. */
net converter_net(const converter *c, net layout);

/* LAYER.weight as [outputs][inputs] in the stage's type, and LAYER.bias if the matrix has one. Rows
 * that blocks do not divide are stored in F16. At `auto`, a quantised matrix stays in Q4_0, or else
 * becomes Q8_0. A matrix with no outputs is left out. */
void converter_put_linear(converter *c, name layer, matrix m, stage_types stage);

/* TO.weight, and TO.bias unless it is an RMSNorm. `n` is from converter_net(). */
void converter_put_norm(converter *c, net *n, name from, name to, int width, bool rms);

/* Every layer and the final norm, for a shape with every size and no `out_bias`, and names with no
 * `gate_last`. `keys` is the stage of the matmuls that make q and k. */
void converter_put_transformer(converter *c, net *n, const transformer_shape *shape,
                               const transformer_names *from, const transformer_names *to,
                               stage_types usual, stage_types keys);

/* [rows][width] in F32, or a vector if `rows` is 0. The values must last until the end. */
void converter_put_values(converter *c, name to, const float *values, int rows, int width);

#endif
