/* Activations, softmax and norms, in vectors. */
#include <math.h>

#include "backends/cpu/kernels/vector.h"

/* e^x = power * (1 + rest), where power is a power of two. Kept apart so that tanh can subtract 1
 * without losing small values. The clamp keeps the power a normal number. */
typedef struct {
    vf power, rest;
} exponential;

INLINE exponential exp_factors(vf x)
{
    x = vmin(splat(87), vmax(splat(-87), x));
    const vf rounded = vfma(x, splat((float)M_LOG2E), splat(ROUNDER)), n = rounded - ROUNDER;
    /* ln 2 in two parts, so that n times the first is exact. Then |r| <= ln 2 / 2. */
    const vf r = vfma(n, splat(-0x1.7f7d1cp-20f), vfma(n, splat(-0x1.62e4p-1f), x));

    static const float taylor[] = { 1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1 };
    vf series = splat(1.f / 5040); /* The next term is below 6e-9. */
    UNROLL
    for (int i = 0; i < (int)COUNT_OF(taylor); i++)
        series = vfma(series, r, splat(taylor[i]));
    return (exponential){ (vf)(((vu)rounded + 127) << 23), series * r };
}

INLINE vf vexp(vf x)
{
    const exponential e = exp_factors(x);
    return vfma(e.power, e.rest, e.power);
}

INLINE vf with_sign_of(vf x, vf size)
{
    return (vf)((vu)vabs(size) | ((vu)x & 0x80000000));
}

/* tanh(x) / divisor, in one division. With m = e^(-2|x|) - 1, tanh|x| = -m / (m + 2). */
INLINE vf tanh_over(vf x, vf divisor)
{
    const exponential e = exp_factors(vabs(x) * -2);
    const vf m = vfma(e.power, e.rest, e.power - 1);
    return with_sign_of(x, m / ((m + 2) * divisor));
}

INLINE vf elu(vf x)
{
    const exponential e = exp_factors(vmin(splat(0), x));
    return vfma(e.power, e.rest, e.power - 1) + vmax(splat(0), x);
}

/* sin(pi * a * b), up to its sign, for a product below 2^22. The polynomial is a Chebyshev fit
 * from -1/2 to 1/2, with a relative error of 6e-9. */
INLINE vf unsigned_sine(vf a, vf b)
{
    static const float terms[] = { -0.598242873f, 2.55006992f, -5.1677097f, 3.14159264f };
    const vf r = vfma(a, b, ROUNDER - vfma(a, b, splat(ROUNDER))), square = r * r;
    vf series = splat(0.077561226f);
    UNROLL
    for (int i = 0; i < (int)COUNT_OF(terms); i++)
        series = vfma(series, square, splat(terms[i]));
    return series * r;
}

/* erfc by Abramowitz and Stegun 7.1.26, to 1.5e-7. */
INLINE vf gelu(vf x)
{
    static const float terms[] = { -1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f };
    const vf z = vabs(x) * (float)M_SQRT1_2, t = 1 / vfma(z, splat(0.3275911f), splat(1));
    vf series = splat(1.061405429f);
    UNROLL
    for (int i = 0; i < (int)COUNT_OF(terms); i++)
        series = vfma(series, t, splat(terms[i]));
    const vf erfc = series * t * vexp(-z * z);
    return vfma(vabs(x) * -0.5f, erfc, vmax(splat(0), x));
}

/* x * sigmoid(y). Since 1 + tanh(u) = 2 sigmoid(2u), it gives that form of GELU too. */
INLINE vf times_sigmoid(vf x, vf y)
{
    return x / (1 + vexp(-y));
}

INLINE vf gelu_tanh(vf x)
{
    return times_sigmoid(x, x * vfma(x * x, splat(2 * GELU_CUBIC), splat(2 * GELU_LINEAR)));
}

/* Runs over an array a vector at a time; `left` elements remain from element i. */
#define FOR_VECTORS(n)                                                                             \
    for (ptrdiff_t i = 0, left = (ptrdiff_t)(n); left > 0; i += LANES, left -= LANES)

static void activate(float *out, const float *x, size_t n, activation f)
{
    FOR_VECTORS(n) {
        vf v = load_some(x + i, left, 0);
        switch (f.kind) {
        case ACT_NONE: break;
        case ACT_LEAKY: v = leaky(v, f.slope); break;
        case ACT_TANH: v = tanh_over(v, splat(1)); break;
        case ACT_ELU: v = elu(v); break;
        case ACT_GELU: v = gelu(v); break;
        case ACT_GELU_TANH: v = gelu_tanh(v); break;
        case ACT_SILU: v = times_sigmoid(v, v); break;
        case ACT_GATED_TANH: v = tanh_over(v, 1 + vexp(-load_some(x + n + i, left, 0))); break;
        }
        store_some(out + i, left, f.gated ? v * load_some(x + n + i, left, 0) : v);
    }
}

static void snake(float *out, const float *x, size_t n, const snake_layer *layer)
{
    const float *frequency = layer->frequency, *gain = layer->gain;
    FOR_VECTORS(n) {
        const vf v = load_some(x + i, left, 0);
        const vf sine = unsigned_sine(v, load_some(frequency + i, left, 0));
        store_some(out + i, left, vfma(sine * sine, load_some(gain + i, left, 0), v));
    }
}

static void lstm_cell(float *out, float *cell, const float *gates, size_t stride, size_t n)
{
    FOR_VECTORS(n) {
        vf g[4];
        for (int k = 0; k < 4; k++)
            g[k] = load_some(gates + k * stride + i, left, 0);
        const vf c =
            times_sigmoid(load_some(cell + i, left, 0), g[1]) + tanh_over(g[2], 1 + vexp(-g[0]));
        store_some(cell + i, left, c);
        store_some(out + i, left, tanh_over(c, 1 + vexp(-g[3])));
    }
}

static int argmax(const float *x, size_t n)
{
    vf tops = splat(x[0]), zeros = { 0 }; /* Zero times an infinity or a NaN is NaN. */
    FOR_VECTORS(n) {
        const vf v = load_some(x + i, left, x[0]);
        tops = vmax(tops, v);
        zeros += v * 0;
    }
    if (vsum(zeros) != 0) return -1;
    const float top = vtop(tops);
    int best = 0;
    while ((size_t)best + LANES < n && vtop(load(x + best)) != top)
        best += LANES;
    while (x[best] != top)
        best++;
    return best;
}

/* 2^x for x <= 0, with a minimax polynomial whose relative error is 2e-7. Below `least` it is 0. */
INLINE vf falling_exp2(vf x, float least)
{
    static const float terms[] = { 9.67554e-3f, 5.5507133e-2f, 0.24022120f, 0.69314697f,
                                   1.00000007f };
    const vf rounded = x + (ROUNDER + 127), r = x - (rounded - (ROUNDER + 127));
    vf series = splat(1.327647e-3f);
    UNROLL
    for (int i = 0; i < (int)COUNT_OF(terms); i++)
        series = vfma(series, r, splat(terms[i]));
    return (vf)((vi)(series * (vf)((vu)rounded << 23)) & ~(x < least));
}

/* Vectors that advance together, since the chains of dependence are long. */
enum { CHAINS = 4 };

INLINE vf softmax_terms(int count, float *x, ptrdiff_t left, float top, float scale,
                        const float *gains)
{
    vf totals = { 0 };
    UNROLL
    for (int at = 0; at < count * LANES; at += LANES) {
        const vf below = (load_some(x + at, left - at, -INFINITY) - top) * scale;
        const vf term = falling_exp2(below, -SOFTMAX_RANGE * (float)M_LOG2E);
        store_some(x + at, left - at, gains ? term * load_some(gains + at, left - at, 0) : term);
        totals += term;
    }
    return totals;
}

static softmax_sum softmax(float *x, size_t n, float scale, const float *gains)
{
    const size_t whole = n - n % (CHAINS * LANES);
    vf tops = splat(-INFINITY), totals = { 0 };
    for (const float *at = x; at < x + whole; at += CHAINS * LANES)
        tops = vmax(tops, vmax(vmax(load(at), load(at + LANES)),
                               vmax(load(at + 2 * LANES), load(at + 3 * LANES))));
    FOR_VECTORS(n - whole)
        tops = vmax(tops, load_some(x + whole + i, left, -INFINITY));
    const float top = vtop(tops);
    scale *= (float)M_LOG2E;
    for (size_t i = 0; i < whole; i += CHAINS * LANES)
        totals +=
            softmax_terms(CHAINS, x + i, CHAINS * LANES, top, scale, gains ? gains + i : NULL);
    FOR_VECTORS(n - whole)
        totals +=
            softmax_terms(1, x + whole + i, left, top, scale, gains ? gains + whole + i : NULL);
    return (softmax_sum){ top, vsum(totals) };
}

static void layer_norm(float *out, const float *x, const norm_layer *layer)
{
    const size_t n = layer->width;
    vf totals = { 0 }, squares = { 0 };
    FOR_VECTORS(layer->rms ? 0 : n)
        totals += load_some(x + i, left, 0);
    const float mean = vsum(totals) / (float)n;
    FOR_VECTORS(n) {
        const vf centred = load_some(x + i, left, mean) - mean;
        squares = vfma(centred, centred, squares);
    }
    const float scale = 1 / sqrtf(vsum(squares) / (float)n + layer->epsilon);
    FOR_VECTORS(n) {
        const vf gain = load_some(layer->gain + i, left, 0);
        const vf bias = layer->bias ? load_some(layer->bias + i, left, 0) : splat(0);
        store_some(out + i, left, vfma((load_some(x + i, left, 0) - mean) * scale, gain, bias));
    }
}

INLINE void mix_input_vector(int count, float *out, size_t stride, const float *const *rows,
                             const mix_matrix *m, ptrdiff_t i, ptrdiff_t left, float slope)
{
    vf sums[MIX_MOST_ROWS] = { 0 };
    _Pragma("GCC unroll 1") for (int r = 0; r < count; r++)
    {
        const vf x = leaky(load_some(rows[r] + i, left, 0), slope);
        UNROLL
        for (int o = 0; o < count; o++)
            sums[o] = vfma(x, splat(m->weights[r][o]), sums[o]);
    }
    UNROLL
    for (int o = 0; o < count; o++)
        store_some(out + o * stride + i, left, sums[o]);
}

INLINE void mix_input_rows(int count, float *out, size_t stride, const float *const *rows,
                           const mix_matrix *m, size_t n, float slope)
{
    const ptrdiff_t rest = (ptrdiff_t)(n % LANES), whole = (ptrdiff_t)n - rest;
    for (ptrdiff_t i = 0; i < whole; i += LANES)
        mix_input_vector(count, out, stride, rows, m, i, LANES, slope);
    if (rest) mix_input_vector(count, out, stride, rows, m, whole, rest, slope);
}

static void mix_inputs(float *out, size_t stride, const float *const *rows, const mix_matrix *m,
                       size_t n, float slope)
{
    switch (m->rows) { /* A constant count keeps the sums in registers. */
    case 6: mix_input_rows(6, out, stride, rows, m, n, slope); break;
    case 7: mix_input_rows(7, out, stride, rows, m, n, slope); break;
    case 8: mix_input_rows(8, out, stride, rows, m, n, slope); break;
    default: mix_input_rows(MIX_MOST_ROWS, out, stride, rows, m, n, slope);
    }
}

/* Two vectors at a time, to give eight chains of dependence. */
INLINE void mix_output_vectors(const mixed_quad *q, const float *rows, size_t stride,
                               const mix_matrix *m, ptrdiff_t i, ptrdiff_t left)
{
    vf sums[2 * QUAD];
    UNROLL
    for (int k = 0; k < 2 * QUAD; k++)
        sums[k] = load_some(q->bias + i + k % 2 * LANES, left - k % 2 * LANES, 0);
    for (int r = 0; r < m->rows; r++, rows += stride) {
        const vf x[] = { load_some(rows + i, left, 0),
                         load_some(rows + i + LANES, left - LANES, 0) };
        UNROLL
        for (int k = 0; k < 2 * QUAD; k++)
            sums[k] = vfma(x[k % 2], splat(m->weights[r][k / 2]), sums[k]);
    }
    UNROLL
    for (int k = 0; k < 2 * QUAD; k++) {
        const ptrdiff_t skipped = k % 2 * LANES;
        const float *const *add = q->add[k / 2];
        if (add[0]) sums[k] += load_some(add[0] + i + skipped, left - skipped, 0);
        if (add[1]) sums[k] += load_some(add[1] + i + skipped, left - skipped, 0);
        if (q->out[k / 2])
            store_some(q->out[k / 2] + i + skipped, left - skipped, sums[k] * q->scale);
    }
}

static void mix_outputs(const mixed_quad *q, const float *rows, size_t stride, const mix_matrix *m,
                        size_t n)
{
    const ptrdiff_t rest = (ptrdiff_t)(n % (2 * LANES)), whole = (ptrdiff_t)n - rest;
    for (ptrdiff_t i = 0; i < whole; i += 2 * LANES)
        mix_output_vectors(q, rows, stride, m, i, 2 * LANES);
    if (rest) mix_output_vectors(q, rows, stride, m, whole, rest);
}

static void multiply_add(float *sum, const float *a, const float *b, size_t n)
{
    FOR_VECTORS(n) {
        const vf before = load_some(sum + i, left, 0);
        store_some(sum + i, left,
                   vfma(load_some(a + i, left, 0), load_some(b + i, left, 0), before));
    }
}

static void add_moments(float *sums, float *squares, const float *x, const float *pivots, size_t n)
{
    FOR_VECTORS(n) {
        const vf centred = load_some(x + i, left, 0) - load_some(pivots + i, left, 0);
        store_some(sums + i, left, load_some(sums + i, left, 0) + centred);
        store_some(squares + i, left, vfma(centred, centred, load_some(squares + i, left, 0)));
    }
}
