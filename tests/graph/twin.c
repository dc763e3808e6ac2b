#include "graph/twin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/devices.h"

#define FOR_EACH(y)                                                                                \
    for (int t = 0; t < (y).rows; t++)                                                             \
        for (int c = 0; c < (y).channels; c++)
#define AT(x, t, c) (x).values[(size_t)(t) * (x).channels + (c)]

rig rig_open(uint64_t seed, int threads, number_type type)
{
    rig r = { .graph = graph_new(), .random = seed, .allowed = TYPE_BIT(type) };
    require(r.graph);
    assert_ok(backend_open(NULL, threads, &r.backend));
    return r;
}

void rig_close(rig *r)
{
    graph_free(r->graph);
    r->backend->close(r->backend);
    arena_free(&r->memory);
}

static float *floats(rig *r, size_t count, double size)
{
    float *values = arena_alloc(&r->memory, count * sizeof *values);
    require(values);
    for (size_t i = 0; size != 0 && i < count; i++)
        values[i] = (float)(test_random_float(&r->random) * size);
    return values;
}

static const float *on_device(rig *r, const float *values, size_t count)
{
    const float *loaded;
    assert_ok(r->backend->load_values(r->backend, values, count, &loaded));
    return loaded;
}

float *rig_run(rig *r, twin x, bool eager, size_t chunk)
{
    if (graph_outputs(r->graph).count == 0) graph_output(r->graph, x.tensor);
    runner *run;
    assert_ok(runner_new(r->graph, r->backend, NULL, &run));
    assert_ok(runner_start(run, r->inputs, eager));
    runner_set_sequences(run, r->sequences);
    float *got = floats(r, (x.rows + chunk) * x.channels, 0);
    size_t rows = 0;
    for (size_t count = chunk; count == chunk; rows += count) {
        require(rows <= (size_t)x.rows);
        assert_ok(runner_read(run, 0, got + rows * x.channels, chunk, &count));
    }
    assert_int_equal(rows, x.rows);
    runner_free(run);
    return got;
}

static twin result(rig *r, const tensor *t, int rows)
{
    assert_ok(graph_status(r->graph));
    return (twin){ t, rows, t->channels, floats(r, (size_t)rows * t->channels, 0) };
}

/* Zero outside the rows, and the same in all of them for a single row. */
static double padded(twin x, int t, int c)
{
    return x.tensor->single ? AT(x, 0, c) : t >= 0 && t < x.rows ? AT(x, t, c) : 0;
}

static twin input(rig *r, const tensor *t, int rows)
{
    const twin x = { t, rows, t->channels, floats(r, (size_t)rows * t->channels, 1) };
    r->inputs[r->input_count++] = (source){ rows, .data = x.values };
    return x;
}

twin twin_input(rig *r, int rows, int channels)
{
    return input(r, op_input(r->graph, channels), rows);
}

twin twin_input_row(rig *r, int channels)
{
    return input(r, op_input_row(r->graph, channels), 1);
}

twin twin_embed(rig *r, int rows, int entries, int channels)
{
    const float *table = floats(r, entries * channels, 1);
    int32_t *ids = (int32_t *)floats(r, rows, 0);
    for (int t = 0; t < rows; t++)
        ids[t] = test_random_between(&r->random, -1, entries);
    r->inputs[r->input_count++] = (source){ rows, .data = ids };

    const embedding_layer layer = { on_device(r, table, entries * channels), entries, channels };
    const twin y = result(r, op_embed(r->graph, &layer, op_input(r->graph, 1)), rows);
    FOR_EACH(y)
        AT(y, t, c) = ids[t] >= 0 && ids[t] < entries ? table[ids[t] * channels + c] : 0;
    return y;
}

twin twin_columns(rig *r, twin x, int first, int count)
{
    const twin y = result(r, op_columns(r->graph, x.tensor, first, count), x.rows);
    FOR_EACH(y)
        AT(y, t, c) = AT(x, t, first + c);
    return y;
}

/* The row that stands at a position, which is outside x where that is zero. */
static int image_of(twin x, const conv_shape *s, int position)
{
    const int extended = MAX(x.rows, MAX(s->pad_left, s->pad_right) + 1);
    return !s->mirrored          ? position
           : position < extended ? abs(position)
                                 : 2 * extended - 2 - position;
}

static double convolved(twin x, const conv_shape *s, const float *w, float slope, int t, int o)
{
    double sum = 0;
    for (int k = 0; k < s->taps; k++) {
        const int spread = t + s->pad_left - k; /* = the input's row times the stride */
        if (s->transposed && spread % s->stride) continue;
        const int from = s->transposed
                             ? spread / s->stride
                             : image_of(x, s, t * s->stride + k * s->dilation - s->pad_left);
        for (int i = 0; from >= 0 && from < x.rows && i < s->inputs; i++) {
            const double value = AT(x, from, i);
            const int pair = s->transposed ? i * s->outputs + o : o * s->inputs + i;
            sum += (value < 0 ? value * slope : value) * w[pair * s->taps + k];
        }
    }
    return sum;
}

typedef struct {
    const float *values;
    int inputs;
} matrix;

static utter_status read_rows(const void *user, int first, int count, float *values)
{
    const matrix *m = user;
    memcpy(values, m->values + (size_t)first * m->inputs, sizeof *values * count * m->inputs);
    return UTTER_OK;
}

twin twin_conv(rig *r, twin x, conv_shape s, float slope, const twin *add, const twin *add_too,
               float scale)
{
    s.inputs = x.channels;
    const float *w =
        floats(r, (size_t)s.inputs * s.outputs * s.taps, sqrt(3.0 / s.inputs / s.taps));
    const float *bias = floats(r, s.outputs, 0.5);
    conv_layer layer = { .shape = s };
    const row_source by_row = { &(matrix){ w, s.inputs }, .read = read_rows };
    if (s.taps == 1 && !s.transposed)
        assert_ok(r->backend->load_linear(r->backend, &layer, r->allowed, &by_row, bias));
    else
        assert_ok(r->backend->load_conv(r->backend, &layer, r->allowed, w, bias));

    const conv_extras extras = { LEAKY(slope), add ? add->tensor : NULL,
                                 add_too ? add_too->tensor : NULL, .scale = scale };
    const int room = x.rows + s.pad_left + s.pad_right - (s.taps - 1) * s.dilation - 1;
    const int rows = s.transposed ? x.rows * s.stride : room < 0 ? 0 : room / s.stride + 1;
    const twin y = result(r, op_conv(r->graph, &layer, x.tensor, extras), rows);
    FOR_EACH(y) {
        const double added =
            (add ? padded(*add, t, c) : 0) + (add_too ? padded(*add_too, t, c) : 0);
        AT(y, t, c) = (float)(scale * (convolved(x, &s, w, slope, t, c) + bias[c] + added));
    }
    return y;
}

twin twin_depthwise(rig *r, twin x, int taps, int dilation)
{
    const float *w = floats(r, taps * x.channels, 1), *bias = floats(r, x.channels, 1);
    const depthwise_layer layer = { on_device(r, w, taps * x.channels),
                                    on_device(r, bias, x.channels), taps, dilation };
    const twin y = result(r, op_depthwise(r->graph, &layer, x.tensor), x.rows);
    FOR_EACH(y) {
        double sum = bias[c];
        for (int k = 0; k < taps; k++)
            sum += w[k * x.channels + c] * padded(x, t + (k - taps / 2) * dilation, c);
        AT(y, t, c) = (float)sum;
    }
    return y;
}

twin twin_layer_norm(rig *r, twin x)
{
    const float *gain = floats(r, x.channels, 1), *bias = floats(r, x.channels, 1);
    const norm_layer layer = { on_device(r, gain, x.channels), on_device(r, bias, x.channels),
                               0.01f, x.channels, false };
    const twin y = result(r, op_layer_norm(r->graph, &layer, x.tensor), x.rows);
    for (int t = 0; t < x.rows; t++) {
        double mean = 0, variance = 0;
        for (int c = 0; c < x.channels; c++)
            mean += (double)AT(x, t, c) / x.channels;
        for (int c = 0; c < x.channels; c++)
            variance += pow(AT(x, t, c) - mean, 2) / x.channels;
        for (int c = 0; c < x.channels; c++)
            AT(y, t, c) =
                (float)((AT(x, t, c) - mean) / sqrt(variance + layer.epsilon) * gain[c] + bias[c]);
    }
    return y;
}

twin twin_time_norm(rig *r, twin x, int width, bool affine, const twin *scale, const twin *shift)
{
    const float *gain = floats(r, x.channels, 1), *bias = floats(r, x.channels, 1);
    const time_norm_layer layer = { affine ? on_device(r, gain, x.channels) : NULL,
                                    affine ? on_device(r, bias, x.channels) : NULL, 0.01f, width,
                                    .then = ACTIVATION(ACT_SILU) };
    const twin y = result(r,
                          op_time_norm(r->graph, &layer, x.tensor, scale ? scale->tensor : NULL,
                                       shift ? shift->tensor : NULL),
                          x.rows);
    const int count = x.rows * width;
    for (int first = 0; first < x.channels; first += width) {
        double mean = 0, variance = 0;
        for (int i = 0; i < count; i++)
            mean += (double)AT(x, i / width, first + i % width) / count;
        for (int i = 0; i < count; i++)
            variance += pow(AT(x, i / width, first + i % width) - mean, 2) / count;
        for (int i = 0; i < count; i++) {
            const int t = i / width, c = first + i % width;
            double v = (AT(x, t, c) - mean) / sqrt(variance + layer.epsilon);
            if (affine) v = v * gain[c] + bias[c];
            v = v * (scale ? AT(*scale, 0, c) : 1) + (shift ? AT(*shift, 0, c) : 0);
            AT(y, t, c) = (float)(v / (1 + exp(-v)));
        }
    }
    return y;
}

twin twin_frame_conv(rig *r, twin x, twin weights, twin bias)
{
    const int hop = x.rows / bias.rows, taps = weights.channels / x.channels / bias.channels;
    const twin y =
        result(r, op_frame_conv(r->graph, x.tensor, weights.tensor, bias.tensor, hop), x.rows);
    FOR_EACH(y) {
        const float *w = &AT(weights, t / hop, c / FRAME_PANEL * taps * x.channels * FRAME_PANEL);
        double sum = AT(bias, t / hop, c);
        for (int i = 0; i < taps * x.channels; i++)
            sum += w[i * FRAME_PANEL + c % FRAME_PANEL] *
                   padded(x, t + i / x.channels - taps / 2, i % x.channels);
        AT(y, t, c) = (float)sum;
    }
    return y;
}

twin twin_tanh(rig *r, twin x)
{
    const twin y = result(r, op_activate(r->graph, ACTIVATION(ACT_TANH), x.tensor), x.rows);
    FOR_EACH(y)
        AT(y, t, c) = tanhf(AT(x, t, c));
    return y;
}

twin twin_gate(rig *r, twin x)
{
    const twin y = result(r, op_activate(r->graph, ACTIVATION(ACT_GATED_TANH), x.tensor), x.rows);
    FOR_EACH(y)
        AT(y, t, c) = tanhf(AT(x, t, c)) / (1 + expf(-AT(x, t, y.channels + c)));
    return y;
}

twin twin_snake(rig *r, twin x)
{
    const float *frequency = floats(r, x.channels, 1), *gain = floats(r, x.channels, 1);
    const snake_layer layer = { on_device(r, frequency, x.channels),
                                on_device(r, gain, x.channels) };
    const twin y = result(r, op_snake(r->graph, &layer, x.tensor), x.rows);
    FOR_EACH(y)
        AT(y, t, c) =
            (float)(AT(x, t, c) + gain[c] * pow(sin(M_PI * frequency[c] * AT(x, t, c)), 2));
    return y;
}

twin twin_modulate(rig *r, twin x, twin scale, twin shift)
{
    const twin y = result(r, op_modulate(r->graph, x.tensor, scale.tensor, shift.tensor), x.rows);
    FOR_EACH(y)
        AT(y, t, c) = (float)(AT(x, t, c) * padded(scale, t, c) + padded(shift, t, c));
    return y;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

twin twin_lstm(rig *r, twin gates)
{
    const int width = gates.channels / 4;
    const float *w = floats(r, (size_t)gates.channels * width, sqrt(3.0 / width));
    const float *bias = floats(r, gates.channels, 0.5);
    conv_layer layer = { .shape = { width, gates.channels, .taps = 1, .stride = 1,
                                    .dilation = 1 } };
    assert_ok(r->backend->load_conv(r->backend, &layer, r->allowed, w, bias));
    const twin y = result(r, op_lstm(r->graph, &layer, gates.tensor), gates.rows);
    float *cell = floats(r, width, 0);
    FOR_EACH(y) {
        double g[4];
        for (int k = 0, o = c; k < 4; k++, o += width)
            g[k] = AT(gates, t, o) + bias[o] + convolved(y, &layer.shape, w, 1, t - 1, o);
        cell[c] = (float)(sigmoid(g[1]) * cell[c] + sigmoid(g[0]) * tanh(g[2]));
        AT(y, t, c) = (float)(sigmoid(g[3]) * tanhf(cell[c]));
    }
    return y;
}

twin twin_argmax(rig *r, twin x, int channels)
{
    const size_t count = (size_t)x.channels * channels;
    const twin table = { NULL, x.channels, channels, floats(r, count, 1) };
    const embedding_layer layer = { on_device(r, table.values, count), x.channels, channels };
    const twin y = result(r, op_embed(r->graph, &layer, op_argmax(r->graph, x.tensor)), x.rows);
    FOR_EACH(y) {
        int best = 0;
        for (int i = 0; i < x.channels; i++)
            if (AT(x, t, i) > AT(x, t, best)) best = i;
        AT(y, t, c) = AT(table, best, c);
    }
    return y;
}

twin twin_add(rig *r, twin a, twin b)
{
    const twin y = result(r, op_add(r->graph, a.tensor, b.tensor), a.rows);
    FOR_EACH(y)
        AT(y, t, c) = (float)(AT(a, t, c) + padded(b, t, c));
    return y;
}

twin twin_concat(rig *r, twin a, twin b)
{
    const twin y = result(r, op_concat(r->graph, a.tensor, b.tensor), a.rows);
    FOR_EACH(y)
        AT(y, t, c) = c < a.channels ? AT(a, t, c) : (float)padded(b, t, c - a.channels);
    return y;
}

twin twin_rearrange(rig *r, twin x, row_order order)
{
    const int rows = order == ROWS_REVERSED        ? x.rows
                     : order == ROWS_LED_BY_MIRROR ? x.rows + 1
                                                   : 2 * x.rows;
    const twin y = result(r, op_rearrange(r->graph, order, x.tensor), rows);
    FOR_EACH(y) {
        const double values[] = { [ROWS_REVERSED] = padded(x, x.rows - 1 - t, c),
                                  [ROWS_DOUBLED] = padded(x, t / 2, c),
                                  [ROWS_SPREAD] = t % 2 ? 0 : padded(x, t / 2, c),
                                  [ROWS_LED_BY_MIRROR] = padded(x, abs(t - 1), c) };
        AT(y, t, c) = (float)values[order];
    }
    return y;
}

twin twin_rope(rig *r, twin x, int head_dim, twin rope)
{
    const twin y = result(r, op_rope(r->graph, x.tensor, head_dim, rope.tensor), x.rows);
    const int pairs = rope.channels / 2;
    FOR_EACH(y) {
        const int i = c % head_dim;
        const double cosine = AT(rope, t, i % pairs), sine = AT(rope, t, pairs + i % pairs);
        AT(y, t, c) = (float)(i < pairs       ? AT(x, t, c) * cosine - AT(x, t, c + pairs) * sine
                              : i < 2 * pairs ? AT(x, t, c) * cosine + AT(x, t, c - pairs) * sine
                                              : AT(x, t, c));
    }
    return y;
}

/* Channel c of row j, as query i sees it. */
static double relative(twin x, const float *table, const attention_layer *a, int i, int j, int c)
{
    const bool near = table && abs(j - i) <= a->relative_window;
    return AT(x, j, c) +
           (near ? table[(j - i + a->relative_window) * a->head_dim + c % a->head_dim] : 0.0);
}

twin twin_attention(rig *r, twin q, twin k, twin v, attention_layer a)
{
    const int head_dim = a.head_dim, heads = q.channels / head_dim, group = q.channels / k.channels;
    const int size = (2 * a.relative_window + 1) * head_dim;
    const float *keys = NULL, *values = NULL;
    if (a.relative_window) {
        a.relative_keys = on_device(r, keys = floats(r, size, 2), size);
        a.relative_values = on_device(r, values = floats(r, size, 2), size);
    }
    const int reach = a.bias_window, biases = heads * (2 * reach + 1);
    const float *bias = reach ? floats(r, biases, 4) : NULL;
    if (bias) a.bias = on_device(r, bias, biases);
    const twin y = result(r, op_attention(r->graph, &a, q.tensor, k.tensor, v.tensor), q.rows);
    float *weights = floats(r, q.rows, 0);

    for (int task = 0; task < q.rows * heads; task++) {
        const int i = task / heads, own = task % heads * head_dim,
                  shared = task % heads / group * head_dim;
        double total = 0;
        for (int j = 0; j < q.rows; j++) {
            const int entry = reach + MAX(-reach, MIN(reach, j - i));
            double score = bias ? bias[task % heads * (2 * reach + 1) + entry] : 0;
            for (int c = 0; c < head_dim; c++)
                score += AT(q, i, own + c) * relative(k, keys, &a, i, j, shared + c);
            const bool hidden = (a.causal && j > i) || (a.window && abs(i - j) > a.window);
            total += weights[j] = hidden ? 0 : (float)exp(score * a.scale);
        }
        for (int c = 0; c < head_dim; c++) {
            double sum = 0;
            for (int j = 0; j < q.rows; j++)
                sum += weights[j] * relative(v, values, &a, i, j, shared + c);
            AT(y, i, own + c) = (float)(sum / total);
        }
    }
    return y;
}
