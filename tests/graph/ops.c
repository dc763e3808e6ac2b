/* Each op against its formula, over random shapes. */
#include <math.h>

#include "graph/twin.h"

#define DRAW(low, high) test_random_between(&r->random, low, high)

/* By the type's digits: f32 has 24, bf16 8, and q16 15 less half the logarithm of the width.
 * Rounding evenly spread weights to n bits leaves 6n dB, less a little for q4's missing code. */
static const double LEAST_DB[TYPE_COUNT] = {
    [TYPE_F32] = 110, [TYPE_Q16] = 66, [TYPE_BF16] = 42, [TYPE_Q8] = 46, [TYPE_Q4] = 21
};

static void check(twin (*build)(rig *), int cases, number_type type)
{
    for (int seed = 1; seed <= cases; seed++) {
        rig r = rig_open(seed, 1 + seed % 3, type);
        const twin y = build(&r);
        const float *got = rig_run(&r, y, false, 64);
        const double db = snr_db(y.values, got, (size_t)y.rows * y.channels);
        if (y.rows && !(db >= LEAST_DB[type]))
            fail_test("seed %d, type %d: %.1f dB", seed, type, db);
        rig_close(&r);
    }
}

/* Any stride, dilation and padding, with pieces too short for the kernel among them. */
static twin ordinary(rig *r)
{
    const int rows = DRAW(0, 1) ? DRAW(0, 12) : DRAW(13, 150);
    const twin x = twin_input(r, rows, DRAW(1, 70));
    conv_shape s = { .outputs = DRAW(0, 3) ? DRAW(3, 70) : DRAW(1, 2) };
    s.taps = DRAW(1, 7);
    s.stride = DRAW(1, 4);
    s.dilation = DRAW(1, 3);
    s.pad_left = DRAW(0, 9);
    s.pad_right = DRAW(0, 9);
    s.mirrored = 2 * s.pad_right <= (s.taps - 1) * s.dilation && DRAW(0, 3);
    return twin_conv(r, x, s, 0.25f * (float)DRAW(0, 4), NULL, NULL, 1);
}

/* Wide enough for Winograd's form. */
static twin wide(rig *r)
{
    conv_shape s = { .outputs = DRAW(96, 130), .stride = 1 };
    s.taps = 4 * DRAW(1, 3) - 1;
    s.dilation = DRAW(1, 9);
    s.pad_left = DRAW(0, (s.taps - 1) * s.dilation);
    s.pad_right = (s.taps - 1) * s.dilation - s.pad_left;
    const int rows = DRAW(0, 1) ? DRAW(1, 20) : DRAW(21, 220);
    const twin x = twin_input(r, rows, DRAW(96, 110)), added = twin_input(r, rows, s.outputs);
    const float slope = 0.25f * (float)DRAW(1, 4);
    const twin y = twin_conv(r, x, s, slope, DRAW(0, 1) ? &added : NULL, NULL, (float)DRAW(1, 2));
    require((y.tensor->conv.layer.lead > 0) == (y.tensor->conv.layer.type != TYPE_BF16));
    return y;
}

static twin transposed(rig *r)
{
    const int rows = DRAW(1, 60);
    const twin x = twin_input(r, rows, DRAW(1, 50));
    conv_shape s = { .outputs = DRAW(1, 50), .dilation = 1, .transposed = true };
    s.stride = DRAW(1, 6);
    s.taps = DRAW(s.stride, 3 * s.stride);
    s.pad_left = DRAW(0, s.taps - s.stride);
    const twin added = twin_input(r, rows * s.stride, s.outputs),
               row = twin_input_row(r, s.outputs);
    return twin_conv(r, x, s, 0.1f, &added, &row, 0.5f);
}

/* Wide and short, so that threads divide the outputs. */
static twin linear(rig *r)
{
    const twin all = twin_input(r, DRAW(1, 20), 300), x = twin_columns(r, all, 7, 200);
    const twin added = twin_columns(r, all, 33, 261);
    const conv_shape s = { .outputs = 261, .taps = 1, .stride = 1, .dilation = 1 };
    return twin_conv(r, x, s, 1, NULL, &added, 1);
}

/* The widest are divided among threads. */
static twin lstm(rig *r)
{
    const int rows = DRAW(1, 40);
    return twin_tanh(r, twin_lstm(r, twin_input(r, rows, 4 * LSTM_UNIT * DRAW(1, 9))));
}

static void convolutions(void **state)
{
    (void)state;
    for (number_type type = 0; type < TYPE_COUNT; type++) {
        check(linear, 9, type);
        if (is_blocked(type)) continue;
        check(ordinary, 120, type);
        check(transposed, 40, type);
        check(lstm, 9, type);
        check(wide, 12, type);
    }
}

static twin light_ops(rig *r)
{
    const int rows = DRAW(1, 400), channels = DRAW(4, 40);
    const twin x = twin_embed(r, rows, 11, channels);
    const int taps = 1 + 2 * DRAW(0, 3);
    const twin y = twin_layer_norm(r, twin_depthwise(r, x, taps, DRAW(1, 9)));
    const twin gated = twin_gate(r, twin_concat(r, y, twin_add(r, x, twin_input_row(r, channels))));
    return twin_concat(r, twin_tanh(r, gated), twin_tanh(r, twin_columns(r, y, 1, 2)));
}

static twin codec_ops(rig *r)
{
    const int rows = DRAW(1, 400), channels = DRAW(1, 40);
    const twin x = twin_snake(r, twin_argmax(r, twin_input(r, rows, DRAW(1, 70)), channels));
    const twin scale = twin_input_row(r, channels);
    return twin_modulate(r, x, scale, twin_input(r, rows, channels));
}

static void row_ops(void **state)
{
    (void)state;
    check(light_ops, 40, TYPE_F32);
    check(codec_ops, 20, TYPE_F32);
}

static twin relative_attention(rig *r)
{
    const int depth = DRAW(1, 40), width = depth * DRAW(1, 3);
    const twin x = twin_input(r, DRAW(0, 2) ? DRAW(1, 12) : DRAW(13, 110), 3 * width);
    const twin q = twin_columns(r, x, 0, width), k = twin_columns(r, x, width, width);
    const twin v = twin_columns(r, x, 2 * width, width);
    const int window = DRAW(0, 3) ? DRAW(1, 5) : RELATIVE_MAX_WINDOW;
    return twin_attention(
        r, q, k, v, (attention_layer){ depth, 1 / sqrtf((float)depth), .relative_window = window });
}

/* Grouped heads, turned in part, under each mask, and across several pages of keys. */
static twin masked_attention(rig *r)
{
    const int depth = DRAW(2, 90), narrow = depth * DRAW(1, 2), wide = narrow * DRAW(1, 5);
    const int rows = DRAW(0, 1) ? DRAW(1, 12) : DRAW(13, 200);
    const twin turns = twin_input(r, rows, 2 * DRAW(1, depth / 2));
    const twin x = twin_rotate(r, twin_input(r, rows, wide + narrow), depth, turns);
    attention_layer layer = { depth, 0.3f, .causal = DRAW(0, 1) };
    layer.window = DRAW(0, 1) ? DRAW(1, 70) : 0;
    const twin q = twin_columns(r, x, 0, wide), k = twin_columns(r, x, wide, narrow);
    return twin_attention(r, q, k, twin_input(r, rows, narrow), layer);
}

static void attention(void **state)
{
    (void)state;
    check(relative_attention, 40, TYPE_F32);
    check(masked_attention, 50, TYPE_F32);
}

static void first_failure_sticks(void **state)
{
    (void)state;
    rig r = rig_open(1, 1, TYPE_F32);
    const tensor *x = op_input(r.graph, 5);
    const tensor *y = op_add(r.graph, x, op_input(r.graph, 6));
    graph_output(r.graph,
                 op_activate(r.graph, ACTIVATION(ACT_GATED_TANH), op_concat(r.graph, y, x)));
    error_set("something else");
    runner *run;
    assert_fails(runner_new(r.graph, r.backend, NULL, &run), UTTER_EFORMAT, "at a sum");
    rig_close(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions),
        cmocka_unit_test(row_ops),
        cmocka_unit_test(attention),
        cmocka_unit_test(first_failure_sticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
