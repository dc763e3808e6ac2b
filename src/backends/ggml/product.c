/* Products, and how those of f32 keep their digits.
 *
 * A GPU's matrix units round both factors to 11 bits, whatever their type: as TF32 on CUDA, and as
 * half floats on Metal and Vulkan. That would leave 65 dB, too little for durations and for a
 * codec's codes. So each factor is split into two parts that survive the rounding, and three
 * products give about 21 bits. */
#include <float.h>

#include "backends/ggml/plan.h"

enum { KEPT_BITS = 11 };

/* x = high + low / 2^KEPT_BITS. The scale keeps `low` above the least half floats. */
typedef struct {
    node *high, *low;
} parts;

/* Veltkamp's split. */
static parts split(builder *b, node *x)
{
    x = gpu_dense(b, x);
    node *large = GGML(scale, x, (1 << (FLT_MANT_DIG - KEPT_BITS)) + 1);
    node *high = GGML(sub, large, GGML(sub, large, x));
    return (parts){ high, GGML(scale, GGML(sub, x, high), 1 << KEPT_BITS) };
}

/* bf16 is summed in f32 anyway, and CUDA would take the request as one to widen it. */
static node *product(builder *b, node *left, node *right)
{
    node *y = GGML(mul_mat, left, right);
    if (left->type != GGML_TYPE_BF16) ggml_mul_mat_set_prec(y, GGML_PREC_F32);
    return y;
}

/* Every kind of device has kernels in plain f32 for so few rows. */
static bool meets_matrix_units(const builder *b, const node *right)
{
    const int64_t few_rows = ggml_is_matrix(right) ? 3 : 1;
    return b->device->is_gpu && (right->ne[1] > few_rows || right->ne[0] % 2);
}

node *gpu_product(builder *b, node *left, node *right)
{
    if (!b->exact || !meets_matrix_units(b, right)) return product(b, left, right);
    const parts l = split(b, left), r = split(b, right);
    node *small = GGML(add, product(b, l.low, r.high), product(b, l.high, r.low));
    return GGML(add, product(b, l.high, r.high), GGML(scale, small, 1.0f / (1 << KEPT_BITS)));
}
