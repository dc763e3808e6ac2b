/* Matmuls, and how f32 matmuls keep their digits.
 *
 * A GPU's matrix units round both factors to 11 bits, whatever their type: as TF32 on CUDA, and as
 * fp16 on Metal and Vulkan. That would leave 65 dB, too little for durations and for a codec's
 * codes. The kernels for single rows do not round, so a small matmul is a batch of such rows. In a
 * large matmul each factor is split into two parts that survive the rounding. */
#include <float.h>

#include "backends/ggml/plan.h"

enum {
    KEPT_BITS = 11,
    FEW_ROWS = 3,          /* rows that share a single-row kernel on every kind of device */
    MOST_BATCH = 1 << 14,  /* Metal's batches are under 2^15. */
    SMALL_TERMS = 1 << 26, /* So many terms take about as long as the 16 launches of a split. */

    /* With more rows than this, CUDA widens an fp16 matrix to f32 in every call. That moves five
     * times the matrix's bytes, which is more than a few groups of rows read. */
    CUDA_FP16_ROWS = 16,
    MOST_FP16_GROUPS = 4,
};

int64_t gpu_round_batch(int64_t size)
{
    int64_t rounded = 1;
    while (rounded < size)
        rounded *= 2;
    return rounded;
}

/* bf16 is summed in f32 anyway, and CUDA would take the request as one to widen it. */
static node *product(builder *b, node *left, node *right)
{
    node *y = GGML(mul_mat, left, right);
    if (left->type != GGML_TYPE_BF16) ggml_mul_mat_set_prec(y, GGML_PREC_F32);
    return y;
}

/* CUDA's kernels for rows read pairs. */
static node *even(builder *b, node *x)
{
    if (x->ne[0] % 2 == 0) return x;
    node *zeros = gpu_zeros(b, 1, x->ne[1], x->ne[2] * x->ne[3]);
    return GGML(concat, x, GGML(reshape_4d, zeros, 1, x->ne[1], x->ne[2], x->ne[3]), 0);
}

/* Multiplies `right` as a batch of groups of rows, and pads it to `groups` of them. */
static node *in_groups(builder *b, node *left, node *right, int64_t rows, int64_t groups)
{
    const int64_t *ne = right->ne;
    node *all = gpu_padded(b, right, groups * rows, ne[2]);
    node *y = product(b, left, GGML(reshape_4d, all, ne[0], rows, groups * ne[2], ne[3]));
    y = GGML(reshape_4d, y, left->ne[1], groups * rows, ne[2], ne[3]);
    if (y->ne[1] == ne[1]) return y;
    return gpu_dense(
        b, GGML(view_4d, y, y->ne[0], ne[1], ne[2], ne[3], y->nb[1], y->nb[2], y->nb[3], 0));
}

/* x = high + low / 2^KEPT_BITS. The scale keeps `low` above the least fp16 numbers. */
typedef struct {
    node *high, *low;
} split_factor;

/* Veltkamp's split. */
static split_factor split(builder *b, node *x)
{
    x = gpu_dense(b, x);
    node *large = GGML(scale, x, (1 << (FLT_MANT_DIG - KEPT_BITS)) + 1);
    node *high = GGML(sub, large, GGML(sub, large, x));
    return (split_factor){ high, GGML(scale, GGML(sub, x, high), 1 << KEPT_BITS) };
}

static node *split_matmul(builder *b, split_factor l, split_factor r)
{
    node *small = GGML(add, product(b, l.low, r.high), product(b, l.high, r.low));
    return GGML(add, product(b, l.high, r.high), GGML(scale, small, 1.0f / (1 << KEPT_BITS)));
}

node *gpu_matmul(builder *b, node *left, node *right)
{
    const int64_t rows = right->ne[1], fp16_groups = DIV_UP(rows, CUDA_FP16_ROWS);
    if (b->device->is_cuda && left->type == GGML_TYPE_F16 && fp16_groups > 1 &&
        fp16_groups <= MOST_FP16_GROUPS)
        return in_groups(b, left, right, CUDA_FP16_ROWS, fp16_groups);
    if (!b->exact) return product(b, left, right);
    if (rows <= (ggml_is_matrix(right) ? FEW_ROWS : 1))
        return product(b, even(b, left), even(b, right));

    const int64_t batch = gpu_round_batch(rows), planes = right->ne[2] * right->ne[3];
    if (batch * planes <= MOST_BATCH && ggml_nelements(right) * left->ne[1] <= SMALL_TERMS)
        return in_groups(b, even(b, left), even(b, right), 1, batch);
    return split_matmul(b, split(b, left), split(b, right));
}
