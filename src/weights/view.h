/* A tensor that picks its values out of a longer run. Each function needs w->count. */
#ifndef UTTER_WEIGHTS_VIEW_H
#define UTTER_WEIGHTS_VIEW_H

#include "weights/weights.h"

/* Counted in values. */
typedef struct {
    int64_t offset, strides[WEIGHT_MAX_RANK];
} view;

/* Whether every value is among the run's `length`. The other two rely on it, and on a type that is
 * F32, F16 or BF16. */
bool view_fits(const view *v, const weight *w, uint64_t length);

/* The first value, if the rest follow it in row-major order; otherwise NULL. */
const void *view_in_place(const view *v, const weight *w, const uint8_t *run);

/* Copies the values into row-major order. */
void view_gather(const view *v, const weight *w, const uint8_t *run, uint8_t *to);

#endif
