/* Winograd's F(4, r): four outputs of r taps in r + 3 products, in place of 4 r.
 *
 * Both sides are read as polynomials and evaluated at r + 3 points. At each point the r taps become
 * one tap, and r + 3 input rows become one row. The four outputs are sums of those products.
 *
 *     taps       r   products for four outputs   growth of rounding errors
 *     3          3   6 for 12                    7 dB
 *     5          5   8 for 20                    13 dB
 *     7, in f32  7   10 for 28                   20 dB
 *     7, 11, ... 4   13 for 28, 20 for 44        11 dB
 *
 * The last form leads its kernel with a zero, and cuts it into groups of four taps. */
#ifndef UTTER_CPU_WINOGRAD_H
#define UTTER_CPU_WINOGRAD_H

#include "backends/cpu/ops.h"

enum { WINOGRAD_MOST_TAPS = MIX_MOST_ROWS - QUAD + 1 };

typedef struct {
    int points, group;                             /* r + 3, and r */
    int zeros;                                     /* that lead the kernel: 0 or 1 */
    float taps[MIX_MOST_ROWS][WINOGRAD_MOST_TAPS]; /* for each point, the weights of a group's */
    mix_matrix inputs, outputs;
} winograd_form;

/* Whether a layer takes one of the forms. That depends on the layer alone, so no result depends on
 * the rows in a step. */
bool winograd_suits(const conv_shape *s, number_type type);

/* Also sets the layer's lead and lag. */
void winograd_form_for(conv_layer *layer, winograd_form *form);

utter_status cpu_winograd(cpu_backend *cpu, const op_job *j);

#endif
