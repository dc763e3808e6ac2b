/* Winograd's F(2, 4): two outputs of four taps in five products in place of eight.
 *
 * A kernel of 3, 7, 11, ... taps is led by a zero and cut into groups of four. For each of the
 * points 0, 1, -1, 2 and infinity, a group becomes one tap, and five input rows become one. Seven
 * taps then cost 9 products for two rows, not 14. Rounding errors grow by about 8 dB. */
#ifndef UTTER_CPU_WINOGRAD_H
#define UTTER_CPU_WINOGRAD_H

#include "backends/cpu/ops.h"

enum { WINOGRAD_POINTS = 5, WINOGRAD_GROUP = 4 };

extern const float WINOGRAD_TAP_MIX[WINOGRAD_POINTS][WINOGRAD_GROUP];

/* Whether a layer takes this form. That depends on the layer alone, so no result depends on the
 * rows in a step. */
bool winograd_suits(const conv_layer *layer);

utter_status cpu_winograd(cpu_backend *cpu, const op_job *j);

#endif
