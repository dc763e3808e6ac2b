/* Convolutions. In [time][channel] a window is a run of whole rows, so one strided copy lays the
 * windows out, and one matmul does the rest. */
#include "backends/ggml/plan.h"

static node *activated_rows(builder *b, const op_job *j, span rows)
{
    if (rows.first >= rows.end) return NULL;
    node *x = gpu_input_rows(b, j, 0, rows);
    const float slope = j->op->op == OP_CONV ? j->op->conv.slope : 1;
    return slope == 1 ? x : GGML(leaky_relu, gpu_dense(b, x), slope, false);
}

static node *zero_rows(builder *b, const op_job *j, int64_t count)
{
    return count > 0 ? gpu_zeros(b, j->op->in[0]->channels, count, 1) : NULL;
}

/* Rows of the input, with zeros for any that the job cannot read. */
static node *padded(builder *b, const op_job *j, span rows)
{
    const span readable = gpu_readable(j, 0);
    const span inside = { MAX(rows.first, readable.first), MIN(rows.end, readable.end) };
    if (inside.first >= inside.end)
        return gpu_zeros(b, j->op->in[0]->channels, rows.end - rows.first, 1);
    node *x =
        gpu_stack(b, zero_rows(b, j, inside.first - rows.first), activated_rows(b, j, inside));
    return gpu_stack(b, x, zero_rows(b, j, rows.end - inside.end));
}

enum { FIRST_ROW, MIRROR_ROW, FIRST_READABLE, READABLE_ROWS };

static void fill_images(device *d, const feed *f, void *values)
{
    (void)d;
    for (int64_t i = 0, row = f->facts[FIRST_ROW]; i < f->width; i++, row++) {
        const int64_t image = row < 0 ? -row : MIN(row, 2 * f->facts[MIRROR_ROW] - row);
        const int64_t index = image - f->facts[FIRST_READABLE], zeros = f->facts[READABLE_ROWS];
        ((int32_t *)values)[i] = (int32_t)(index >= 0 && index < zeros ? index : zeros);
    }
}

static node *mirrored(builder *b, const op_job *j, span rows)
{
    const conv_shape *s = &j->op->conv.layer.shape;
    const span readable = gpu_readable(j, 0);
    const int64_t mirror = MAX(j->in[0].length - 1, MAX(s->pad_left, s->pad_right));
    const feed images = {
        fill_images,
        .facts = { rows.first, mirror, readable.first, MAX(0, readable.end - readable.first) },
        .width = rows.end - rows.first,
        .rows = 1,
        .type = GGML_TYPE_I32,
        .constant = true,
    };
    node *x = gpu_stack(b, activated_rows(b, j, readable), zero_rows(b, j, 1));
    return GGML(get_rows, x, gpu_feed(b, images));
}

/* im2col: lays `count` windows out as [taps * channels, count]. */
static node *windows(builder *b, node *x, int taps, int dilation, int stride, int64_t count)
{
    if (taps == 1 && stride == 1) return gpu_dense(b, x);
    node *overlapping =
        GGML(view_3d, x, x->ne[0], 1, count, dilation * x->nb[1], stride * x->nb[1], 0);
    overlapping->ne[1] = taps; /* ggml refuses to make a view with more values than its source. */
    return GGML(reshape_2d, GGML(cont, overlapping), taps * x->ne[0], count);
}

static node *times_matrix(builder *b, const op_job *j, node *x)
{
    node *matrix = ((const device_conv *)j->op->conv.layer.packed)->matrix;
    const int64_t missing = matrix->ne[0] - x->ne[0];
    if (missing) x = GGML(concat, x, gpu_zeros(b, missing, x->ne[1], 1), 0);
    return gpu_matmul(b, matrix, x);
}

static node *ordinary(builder *b, const op_job *j, const conv_shape *s)
{
    const int64_t first = j->first * s->stride - s->pad_left;
    const int64_t last = first + (int64_t)(j->rows - 1) * s->stride + (s->taps - 1) * s->dilation;
    const span rows = { first, last + 1 };
    const bool overhangs = first < 0 || last >= j->in[0].length;
    node *x = s->mirrored && overhangs ? mirrored(b, j, rows) : padded(b, j, rows);
    return times_matrix(b, j, windows(b, x, s->taps, s->dilation, s->stride, j->rows));
}

/* Each window gives `stride` rows, counted from the start of the padding. */
static node *transposed(builder *b, const op_job *j, const conv_shape *s)
{
    const int taps = window_taps(s);
    const int64_t start = j->first + s->pad_left, first = start / s->stride;
    const int64_t count = DIV_UP(start + j->rows, s->stride) - first;
    node *x = padded(b, j, (span){ first - (taps - 1), first + count });
    node *phases = times_matrix(b, j, windows(b, x, taps, 1, 1, count));
    return gpu_rows(b, GGML(reshape_2d, phases, s->outputs, count * s->stride), start % s->stride,
                    j->rows);
}

node *gpu_conv(builder *b, const op_job *j)
{
    const conv_shape *s = &j->op->conv.layer.shape;
    const float *bias = ((const device_conv *)j->op->conv.layer.packed)->bias;
    node *y = s->transposed ? transposed(b, j, s) : ordinary(b, j, s);
    if (bias) y = GGML(add, y, gpu_values(b, bias, s->outputs, 1));
    for (int input = 1; input <= 2; input++)
        if (j->op->in[input]) y = GGML(add, y, gpu_input(b, j, input));
    if (j->op->conv.scale != 1) y = GGML(scale, gpu_dense(b, y), j->op->conv.scale);
    return gpu_activate(b, j->op->conv.then, y);
}

/* Whole frames are made, as a batch of matmuls. */
node *gpu_frame_conv(builder *b, const op_job *j)
{
    const int hop = j->op->hop, side = j->op->reach.left, outputs = j->op->channels;
    const span frames = gpu_reached(j, 1);
    const int64_t count = frames.end - frames.first;
    node *x = padded(b, j, (span){ frames.first * hop - side, frames.end * hop + side });
    x = windows(b, x, 2 * side + 1, 1, 1, count * hop);
    const int64_t width = x->ne[0];

    node *weights = gpu_dense(b, gpu_input_rows(b, j, 1, frames));
    weights = GGML(reshape_4d, weights, FRAME_PANEL, width, outputs / FRAME_PANEL, count);
    weights = GGML(reshape_3d, GGML(cont, GGML(transpose, weights)), width, outputs, count);
    node *bias = gpu_dense(b, gpu_input_rows(b, j, 2, frames));
    const int64_t batch = gpu_round_batch(count);
    node *y = gpu_matmul(b, gpu_padded(b, weights, outputs, batch),
                         gpu_padded(b, GGML(reshape_3d, x, width, hop, count), hop, batch));
    y = GGML(add, GGML(view_3d, y, outputs, hop, count, y->nb[1], y->nb[2], 0),
             GGML(reshape_3d, bias, outputs, 1, count));
    return gpu_rows(b, GGML(reshape_2d, y, outputs, count * hop), j->first % hop, j->rows);
}

node *gpu_depthwise(builder *b, const op_job *j)
{
    const depthwise_layer *layer = &j->op->depthwise;
    const int channels = j->op->channels;
    node *x = padded(b, j, gpu_reached(j, 0));
    node *weights = gpu_values(b, layer->weight, channels, layer->taps);
    node *sum = gpu_values(b, layer->bias, channels, 1);
    for (int tap = 0; tap < layer->taps; tap++) {
        node *rows = gpu_rows(b, x, (int64_t)tap * layer->dilation, j->rows);
        sum = GGML(add, GGML(mul, rows, gpu_rows(b, weights, tap, 1)), sum);
    }
    return sum;
}
