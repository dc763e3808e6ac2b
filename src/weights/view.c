#include "weights/view.h"

#include <string.h>

#include "weights/values.h"

bool view_fits(const view *v, const weight *w, uint64_t length)
{
    if (w->count == 0) return true;
    int64_t last = v->offset, reach;
    if (last < 0) return false;
    for (int i = 0; i < w->rank; i++)
        if (v->strides[i] < 0 || __builtin_mul_overflow(w->shape[i] - 1, v->strides[i], &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    return (uint64_t)last < length;
}

cursor view_span(const view *v, const weight *w, cursor run)
{
    int64_t length = 1;
    for (int i = 0; i < w->rank; i++)
        length += (w->shape[i] - 1) * v->strides[i];
    return cursor_slice(run, values_bytes(w->type, (size_t)v->offset),
                        values_bytes(w->type, (size_t)length));
}

bool view_is_contiguous(const view *v, const weight *w)
{
    int64_t stride = 1;
    for (int i = w->rank - 1; i >= 0; stride *= w->shape[i--])
        if (w->shape[i] > 1 && v->strides[i] != stride) return false;
    return true;
}

void view_gather(const view *v, const weight *w, const char *span, uint8_t *to)
{
    const size_t size = values_bytes(w->type, 1);
    int64_t index[WEIGHT_MAX_RANK] = { 0 }, at = 0;
    for (size_t n = 0; n < w->count; n++) {
        memcpy(to + n * size, span + (size_t)at * size, size);
        int axis = w->rank - 1;
        for (; axis >= 0 && ++index[axis] == w->shape[axis]; axis--) {
            at -= (w->shape[axis] - 1) * v->strides[axis];
            index[axis] = 0;
        }
        if (axis >= 0) at += v->strides[axis];
    }
}
