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
    MOST_BATCH = 1 << 15,  /* CUDA's grids are under 2^16 blocks high. */
    SMALL_TERMS = 1 << 26, /* So many terms take about as long as the 16 launches of a split. */
};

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

static node *row_by_row(builder *b, node *left, node *right)
{
    const int64_t *ne = right->ne;
    node *rows = GGML(reshape_4d, gpu_dense(b, right), ne[0], 1, ne[1] * ne[2], ne[3]);
    return GGML(reshape_4d, product(b, left, rows), left->ne[1], ne[1], ne[2], ne[3]);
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
    if (!b->exact || !b->device->is_gpu) return product(b, left, right);
    if (right->ne[1] <= (ggml_is_matrix(right) ? FEW_ROWS : 1))
        return product(b, even(b, left), even(b, right));
    if (ggml_nrows(right) <= MOST_BATCH && left->ne[1] * ggml_nelements(right) <= SMALL_TERMS)
        return row_by_row(b, even(b, left), even(b, right));
    return split_matmul(b, split(b, left), split(b, right));
}
