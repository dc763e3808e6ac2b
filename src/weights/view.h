/* A tensor that picks its values out of a longer run. Each function needs w->count. */
#ifndef UTTER_WEIGHTS_VIEW_H
#define UTTER_WEIGHTS_VIEW_H

#include "weights/weights.h"

/* Counted in values. */
typedef struct {
    int64_t offset, strides[WEIGHT_MAX_RANK];
} view;

/* Whether every value is among the run's `length`. The others rely on it, and on a type that is
 * F32, F16 or BF16. */
bool view_fits(const view *v, const weight *w, uint64_t length);

/* The part of the run from the first value to the last. */
cursor view_span(const view *v, const weight *w, cursor run);

/* Whether that span holds just the values, in row-major order. */
bool view_is_contiguous(const view *v, const weight *w);

/* Copies the values out of their span, into row-major order. */
void view_gather(const view *v, const weight *w, const char *span, uint8_t *to);

#endif
