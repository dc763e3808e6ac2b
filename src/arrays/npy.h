/* The header of NumPy's .npy format, versions 1 to 3. */
#ifndef UTTER_ARRAYS_NPY_H
#define UTTER_ARRAYS_NPY_H

#include "arrays/grid.h"

/* Finds the frames among the axes, as flow_from_array_file() describes. */
utter_status npy_read_header(const input_file *file, int latent_width, grid *out);

enum { NPY_HEADER_BYTES = 128 };

/* Makes the very header that NumPy writes. Its size does not depend on the shape. */
void npy_make_header(const array_shape *shape, char header[NPY_HEADER_BYTES]);

#endif
