/* The kernels that work on one row. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/check.h"

enum { LONGEST = 70 }; /* every tail, four times, at the widest level */

static const char *const ACTIVATION_NAMES[] = { "none", "leaky",        "tanh", "elu",
                                                "gelu", "gelu by tanh", "silu", "gated tanh" };

static double activated(activation f, const float *x, size_t n, size_t i)
{
    const double value = x[i];
    switch (f.kind) {
    case ACT_LEAKY: return value < 0 ? value * f.slope : value;
    case ACT_TANH: return tanh(value);
    case ACT_ELU: return value < 0 ? expm1(value) : value;
    case ACT_GELU: return value / 2 * (1 + erf(value / sqrt(2)));
    case ACT_GELU_TANH:
        return value / 2 * (1 + tanh(sqrt(2 / M_PI) * (value + 0.044715 * pow(value, 3))));
    case ACT_SILU: return value / (1 + exp(-value));
    case ACT_GATED_TANH: return tanh(value) / (1 + exp(-(double)x[n + i]));
    default: return value;
    }
}

static void check_activate(checker *c, activation f, size_t n, float size)
{
    float *x = guarded_floats(c, activation_arity(f) * n, size);
    float *got = guarded_floats(c, n, 1), *defined = guarded_floats(c, n, 1);
    c->tested->activate(got, x, n, f);
    c->definition->activate(defined, x, n, f);
    for (size_t i = 0; i < n; i++) {
        const double gate = f.gated ? x[n + i] : 1, want = activated(f, x, n, i) * gate;
        /* Three are x times a probability whose error is absolute. The others keep their digits. */
        const bool weighted = f.kind >= ACT_GELU && f.kind <= ACT_SILU;
        const double bound = 4 * FLT_EPSILON * fabs(weighted ? x[i] * gate : want) + 2 * FLT_MIN;
        check_close(c, got[i], want, bound, "%s(%g)", ACTIVATION_NAMES[f.kind], x[i]);
        check_close(c, got[i], defined[i], 2 * bound, "%s against C", ACTIVATION_NAMES[f.kind]);
    }
    if (n == 0) return;
    x[n - 1] = NAN;
    c->tested->activate(got, x, n, f);
    check_close(c, !!isnan(got[n - 1]), 1, 0, "%s keeps NaN", ACTIVATION_NAMES[f.kind]);
}

static void check_snake(checker *c, size_t n, float size)
{
    const snake_layer layer = { guarded_floats(c, n, 2), guarded_floats(c, n, 3) };
    const float *x = guarded_floats(c, n, size);
    float *got = guarded_floats(c, n, 1);
    c->tested->snake(got, x, n, &layer);
    for (size_t i = 0; i < n; i++) {
        /* The angle's own rounding counts in full. */
        const double angle = M_PI * layer.frequency[i] * x[i], gain = layer.gain[i];
        const double bound = 4 * FLT_EPSILON * (fabsf(x[i]) + fabs(gain * angle));
        check_close(c, got[i], x[i] + gain * pow(sin(angle), 2), bound, "snake(%g)", x[i]);
    }
}

static void check_lstm_cell(checker *c, size_t n, float size)
{
    const size_t stride = n + 3;
    const float *gates = guarded_floats(c, 3 * stride + n, size), *before = guarded_floats(c, n, 2);
    float *cell = memcpy(guarded_floats(c, n, 1), before, n * sizeof *cell);
    float *got = guarded_floats(c, n, 1);
    c->tested->lstm_cell(got, cell, gates, stride, n);
    for (size_t i = 0; i < n; i++) {
        double open[4];
        for (size_t k = 0; k < 4; k++)
            open[k] = 1 / (1 + exp(-(double)gates[k * stride + i]));
        const double want = open[1] * before[i] + open[0] * tanh((double)gates[2 * stride + i]);
        check_close(c, cell[i], want, 12 * FLT_EPSILON, "an LSTM's cell, n=%zu", n);
        check_close(c, got[i], open[3] * tanh(want), 16 * FLT_EPSILON, "an LSTM, n=%zu", n);
    }
}

static void check_argmax(checker *c, int n)
{
    static const float faults[] = { NAN, INFINITY, -INFINITY };
    float *x = guarded_floats(c, n, 1);
    for (int best = n - 1; best >= 0; best--) { /* Each ties with all those after it. */
        x[best] = faults[best % 3];
        check_close(c, c->tested->argmax(x, n), -1, 0, "argmax of %g", x[best]);
        x[best] = 1;
        check_close(c, c->tested->argmax(x, n), best, 0, "argmax, n=%d", n);
    }
}

static void check_softmax(checker *c, size_t n, float size)
{
    const float scale = 0.25f, *x = guarded_floats(c, n, size);
    float *got = memcpy(guarded_floats(c, n, 1), x, n * sizeof *x);
    float *defined = memcpy(guarded_floats(c, n, 1), x, n * sizeof *x);
    const float *gains = n % 3 ? guarded_floats(c, n, 1) : NULL;
    const softmax_sum sum = c->tested->softmax(got, n, scale, gains);
    c->definition->softmax(defined, n, scale, gains);

    double top = -INFINITY, total = 0;
    for (size_t i = 0; i < n; i++)
        top = MAX(top, x[i]);
    for (size_t i = 0; i < n; i++) {
        const double below = (top - x[i]) * scale, want = exp(-below) * (gains ? gains[i] : 1);
        const double bound = (4 + 2 * below) * FLT_EPSILON * fabs(want) +
                             (below > SOFTMAX_RANGE - 0.01 ? exp(-below) + FLT_MIN : 0);
        check_close(c, got[i], want, bound, "softmax, n=%zu", n);
        check_close(c, got[i], defined[i], 2 * bound, "softmax against C, n=%zu", n);
        total += exp(-below);
    }
    if (n == 0) return;
    check_close(c, sum.top, top, 0, "a softmax's top, n=%zu", n);
    check_close(c, sum.total, total, ((double)n + 4) * FLT_EPSILON * total, "its total, n=%zu", n);
}

static void check_layer_norm(checker *c, size_t n, float size, bool rms)
{
    const norm_layer layer = { guarded_floats(c, n, 1), rms ? NULL : guarded_floats(c, n, 1), 1e-5f,
                               (int)n, rms };
    float *x = guarded_floats(c, n, size), *got = guarded_floats(c, n, 1);
    float *defined = guarded_floats(c, n, 1);
    double mean = 0, variance = 0;
    for (size_t i = 0; i < n; i++)
        mean += (x[i] += 2 * size) / (double)n;
    if (rms) mean = 0;
    for (size_t i = 0; i < n; i++)
        variance += pow(x[i] - mean, 2) / (double)n;
    c->tested->layer_norm(got, x, &layer);
    c->definition->layer_norm(defined, x, &layer);

    const double deviation = sqrt(variance + layer.epsilon);
    const double bound = ((double)n + 4) * FLT_EPSILON * (3 * size / deviation + 1);
    for (size_t i = 0; i < n; i++) {
        const double want = (x[i] - mean) / deviation * layer.gain[i] + (rms ? 0 : layer.bias[i]);
        check_close(c, got[i], want, bound, "layer_norm, n=%zu", n);
        check_close(c, got[i], defined[i], 2 * bound, "layer_norm against C, n=%zu", n);
    }
}

static void check_multiply_add(checker *c, size_t n)
{
    const float *a = guarded_floats(c, n, 1), *b = guarded_floats(c, n, 1);
    const float *before = guarded_floats(c, n, 1);
    float *got = memcpy(guarded_floats(c, n, 1), before, n * sizeof *got);
    c->tested->multiply_add(got, a, b, n);
    for (size_t i = 0; i < n; i++)
        check_close(c, got[i], before[i] + (double)a[i] * b[i], 2 * FLT_EPSILON, "multiply_add");
}

static void check_add_moments(checker *c, size_t n)
{
    const float *x = guarded_floats(c, n, 1), *pivots = guarded_floats(c, n, 1);
    const float *before = guarded_floats(c, n, 1);
    float *sums = memcpy(guarded_floats(c, n, 1), before, n * sizeof *sums);
    float *squares = memcpy(guarded_floats(c, n, 1), before, n * sizeof *squares);
    c->tested->add_moments(sums, squares, x, pivots, n);
    for (size_t i = 0; i < n; i++) {
        const double centred = (double)x[i] - pivots[i];
        check_close(c, sums[i], before[i] + centred, 3 * FLT_EPSILON, "a first moment");
        check_close(c, squares[i], before[i] + centred * centred, 9 * FLT_EPSILON,
                    "a second moment");
    }
}

static mix_matrix random_mix(checker *c, size_t n)
{
    mix_matrix m = { .rows = n % 4 < 3 ? 6 + (int)(n % 4) : MIX_MOST_ROWS };
    memcpy(m.weights, guarded_floats(c, sizeof m.weights / sizeof(float), 1), sizeof m.weights);
    return m;
}

/* Each of the terms is below 1. */
#define MIX_BOUND ((MIX_MOST_ROWS + 3) * (MIX_MOST_ROWS + 3) * FLT_EPSILON / 2)

static void check_mix_inputs(checker *c, size_t n, float slope)
{
    const mix_matrix m = random_mix(c, n);
    const float *rows[MIX_MOST_ROWS];
    for (int r = 0; r < m.rows; r++)
        rows[r] = guarded_floats(c, n, 1);
    float *got = guarded_floats(c, m.rows * n, 1);
    c->tested->mix_inputs(got, n, rows, &m, n, slope);
    for (size_t i = 0; i < m.rows * n; i++) {
        double want = 0;
        for (int r = 0; r < m.rows; r++)
            want += m.weights[r][i / n] * activated(LEAKY(slope), rows[r], n, i % n);
        check_close(c, got[i], want, MIX_BOUND, "mix_inputs, n=%zu", n);
    }
}

static void check_mix_outputs(checker *c, size_t n)
{
    const mix_matrix m = random_mix(c, n);
    const float *rows = guarded_floats(c, m.rows * n, 1);
    mixed_quad q = { .bias = guarded_floats(c, n, 1), .scale = 0.5f };
    for (int o = 0; o < QUAD; o++) {
        q.out[o] = random_between(c, 0, 3) ? guarded_floats(c, n, 1) : NULL;
        for (int k = 0; k < 2; k++)
            q.add[o][k] = random_between(c, 0, 1) ? guarded_floats(c, n, 1) : NULL;
    }
    c->tested->mix_outputs(&q, rows, n, &m, n);
    for (int o = 0; o < QUAD; o++) {
        for (size_t i = 0; q.out[o] && i < n; i++) {
            double want = q.bias[i];
            for (int r = 0; r < m.rows; r++)
                want += (double)m.weights[r][o] * rows[r * n + i];
            for (int k = 0; k < 2; k++)
                want += q.add[o][k] ? q.add[o][k][i] : 0;
            check_close(c, q.out[o][i], want * q.scale, MIX_BOUND, "mix_outputs, n=%zu", n);
        }
    }
}

void check_rows(checker *c)
{
    static const float sizes[] = { 1e-4f, 1, 8, 300 };
    for (size_t n = 0; n <= LONGEST; n++) {
        for (const float *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
            for (activation_kind kind = ACT_NONE; kind <= ACT_GATED_TANH; kind++, free_arrays())
                check_activate(c, (activation){ kind, 0.1f, false }, n, *size);
            check_activate(c, GATED(ACT_SILU), n, *size);
            check_activate(c, GATED(ACT_GELU), n, *size);
            free_arrays();
            if (n == 0) continue;
            check_softmax(c, n, *size);
            check_layer_norm(c, n, *size, false);
            free_arrays();
            check_layer_norm(c, n, *size, true);
            check_multiply_add(c, n);
            free_arrays();
            check_snake(c, n, *size);
            check_lstm_cell(c, n, *size);
            check_argmax(c, (int)n);
            free_arrays();
            check_mix_inputs(c, n, *size == 1 ? 1 : 0.1f);
            free_arrays();
            check_mix_outputs(c, n);
            free_arrays();
            check_add_moments(c, n);
            free_arrays();
        }
    }
}

enum { TIMED = 768 };

typedef struct {
    const kernels *kernels;
    float *out;
    const float *x;
    activation f;
} timing;

static void run_activate(const void *context)
{
    const timing *t = context;
    t->kernels->activate(t->out, t->x, TIMED, t->f);
}

static void run_snake(const void *context)
{
    const timing *t = context;
    t->kernels->snake(t->out, t->x, TIMED, &(snake_layer){ t->x, t->x });
}

static void run_lstm_cell(const void *context)
{
    const timing *t = context;
    t->kernels->lstm_cell(t->out, t->out + TIMED / 2, t->x, TIMED / 2, TIMED / 2);
}

static void run_argmax(const void *context)
{
    const timing *t = context;
    t->kernels->argmax(t->x, TIMED);
}

static void run_softmax(const void *context)
{
    const timing *t = context;
    t->kernels->softmax(t->out, TIMED, 1, NULL);
}

static void run_layer_norm(const void *context)
{
    const timing *t = context;
    t->kernels->layer_norm(t->out, t->x, &(norm_layer){ t->x, t->x, 1e-5f, TIMED, false });
}

static void run_multiply_add(const void *context)
{
    const timing *t = context;
    t->kernels->multiply_add(t->out, t->x, t->x, TIMED);
}

void time_rows(checker *c)
{
    timing t = { c->tested, guarded_floats(c, TIMED, 1), guarded_floats(c, 2 * TIMED, 4),
                 LEAKY(0.1f) };
    for (; t.f.kind <= ACT_GATED_TANH; t.f.kind++)
        report_time(c, ACTIVATION_NAMES[t.f.kind], "Gvalue/s", TIMED, run_activate, &t);
    report_time(c, "snake", "Gvalue/s", TIMED, run_snake, &t);
    report_time(c, "lstm_cell", "Gvalue/s", TIMED / 2.0, run_lstm_cell, &t);
    report_time(c, "argmax", "Gvalue/s", TIMED, run_argmax, &t);
    report_time(c, "softmax", "Gvalue/s", TIMED, run_softmax, &t);
    report_time(c, "layer_norm", "Gvalue/s", TIMED, run_layer_norm, &t);
    report_time(c, "multiply_add", "Gvalue/s", TIMED, run_multiply_add, &t);
    free_arrays();
}
