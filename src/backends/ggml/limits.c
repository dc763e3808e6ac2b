/* The limits of ggml's kernels for CUDA and Metal that its supports_op() does not check, or that
 * only those two devices have. Beyond a limit, ggml aborts or reads the wrong values. The rules are
 * from the sources of ggml 0.12 and 0.21. They hold on every device, so that tests on any device
 * hold the graphs to them. */
#include "backends/ggml/cache.h"

enum {
    METAL_BATCH = INT16_MAX,   /* A matmul's batch is a 16-bit constant of its shader. */
    CUDA_GRID = UINT16_MAX,    /* blocks in a grid's second and third dimension */
    CUDA_TILE = 32,            /* of a transposing copy */
    MOST_FLASH_HEAD_DIM = 256, /* CUDA takes larger heads only in some groupings. */
};

static const char *matmul_breach(const node *left, const node *right)
{
    if (right->ne[2] > METAL_BATCH || right->ne[3] > METAL_BATCH) return "Metal's batch";
    if (left->nb[0] != ggml_type_size(left->type) || right->nb[0] != sizeof(float))
        return "CUDA's contiguous rows";
    const bool in_pairs = left->ne[0] % 2 == 0 && right->nb[1] % (2 * sizeof(float));
    return in_pairs && !ggml_is_quantized(left->type) ? "CUDA's pairs of values" : NULL;
}

static const char *attention_breach(const node *q, const node *mask)
{
    if (q->ne[1] > UINT16_MAX) return "Metal's number of queries";
    if (q->ne[0] % 4) return "Metal's groups of four channels";
    if (mask && mask->ne[3] != q->ne[3]) return "CUDA's mask for each lane";
    return mask && mask->ne[2] != 1 ? "CUDA's one mask for all heads" : NULL;
}

/* CUDA takes any source with these strides for a transposed matrix, even a single column. In ggml
 * 0.12 it then writes the target as if that were contiguous. */
static const char *copy_breach(const node *from, const node *to)
{
    const size_t bytes = ggml_element_size(from);
    const bool transposes = from->nb[1] == bytes && from->ne[3] == 1 &&
                            from->nb[2] == from->ne[0] * from->ne[1] * bytes;
    return transposes && !ggml_is_contiguous(to) ? "CUDA's contiguous target" : NULL;
}

static const char *layout_breach(const node *n)
{
    const node *x = n->src[0];
    switch (n->op) {
    case GGML_OP_UNARY:
    case GGML_OP_LEAKY_RELU:
    case GGML_OP_SCALE:
    case GGML_OP_SQR:
    case GGML_OP_SIN:
    case GGML_OP_MEAN:
    case GGML_OP_PAD:
    case GGML_OP_SOFT_MAX: return ggml_is_contiguous(x) ? NULL : "CUDA's contiguous input";
    case GGML_OP_GLU: return ggml_is_contiguous_1(x) ? NULL : "CUDA's evenly spaced rows";
    case GGML_OP_ROPE:
        return ggml_is_contiguous_2(x) && x->ne[0] % 2 == 0 ? NULL : "CUDA's even heads";
    case GGML_OP_ADD:
    case GGML_OP_SUB:
    case GGML_OP_MUL:
        return ggml_is_contiguous_rows(x) && ggml_is_contiguous_rows(n->src[1])
                   ? NULL
                   : "Metal's contiguous rows";
    case GGML_OP_NORM:
    case GGML_OP_RMS_NORM:
    case GGML_OP_REPEAT:
    case GGML_OP_GET_ROWS: return ggml_is_contiguous_rows(x) ? NULL : "CUDA's contiguous rows";
    case GGML_OP_CPY: return copy_breach(x, n->src[1]);
    case GGML_OP_MUL_MAT: return matmul_breach(x, n->src[1]);
    case GGML_OP_FLASH_ATTN_EXT: return attention_breach(x, n->src[3]);
    default: return NULL;
    }
}

static bool fits_grid(const node *n)
{
    switch (n->op) {
    case GGML_OP_NORM:
    case GGML_OP_RMS_NORM:
    case GGML_OP_SOFT_MAX:
    case GGML_OP_CONCAT: return n->ne[2] <= CUDA_GRID && n->ne[3] <= CUDA_GRID;
    case GGML_OP_PAD: return n->ne[1] <= CUDA_GRID && n->ne[2] * n->ne[3] <= CUDA_GRID;
    case GGML_OP_FLASH_ATTN_EXT: return n->ne[1] <= CUDA_GRID && n->ne[3] <= CUDA_GRID;
    case GGML_OP_CONT:
    case GGML_OP_CPY:
        return !ggml_is_transposed(n->src[0]) || DIV_UP(n->src[0]->ne[0], CUDA_TILE) < CUDA_GRID;
    default: return true;
    }
}

const char *gpu_breach(const node *n)
{
    return fits_grid(n) ? layout_breach(n) : "CUDA's grid";
}

bool gpu_has_flash(const device *d, int head_dim, enum ggml_type type)
{
    node_room rooms[4];
    node *y = gpu_node_in(&rooms[0], GGML_TYPE_F32, head_dim, 1);
    y->op = GGML_OP_FLASH_ATTN_EXT;
    y->src[0] = gpu_node_in(&rooms[1], GGML_TYPE_F32, head_dim, 1);
    y->src[1] = y->src[2] = gpu_node_in(&rooms[2], type, head_dim, SPAN_CELLS);
    y->src[3] = gpu_node_in(&rooms[3], GGML_TYPE_F16, SPAN_CELLS, 1);
    return head_dim <= MOST_FLASH_HEAD_DIM && !gpu_breach(y) &&
           ggml_backend_dev_supports_op(d->hardware->handle, y);
}
