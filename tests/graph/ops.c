/* Each op against its formula, over random shapes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/twin.h"

#define DRAW(low, high) test_random_between(&r->random, low, high)

/* By the type's digits: f32 has 24, bf16 8, and q16 15 less half the logarithm of the width.
 * Rounding evenly spread weights to n bits leaves 6n dB, less a little for q4's missing code.
 * Rotation makes values normal. The largest of thousands is then up to 4.5 deviations, and not 1.7,
 * which leaves int8 40 dB, and 3 less for rounding both sides. */
static const double LEAST_DB[TYPE_COUNT] = { [TYPE_F32] = 110, [TYPE_Q16] = 66, [TYPE_BF16] = 42,
                                             [TYPE_Q8] = 46,   [TYPE_Q4] = 21,  [TYPE_INT8] = 37 };

/* ggml's q16 is half floats, with 11 bits, and its q8 rounds the activations too. A GPU's sines and
 * exponentials lose a few bits. */
static const double LEAST_DB_ON_GGML[TYPE_COUNT] = {
    [TYPE_F32] = 100, [TYPE_Q16] = 60, [TYPE_BF16] = 42,
    [TYPE_Q8] = 43,   [TYPE_Q4] = 21,  [TYPE_INT8] = 40
};

static double least_db(number_type type)
{
    return (on_ggml() ? LEAST_DB_ON_GGML : LEAST_DB)[type];
}

static void check(twin (*build)(rig *), int cases, number_type type)
{
    for (int seed = 1; seed <= cases; seed++) {
        rig r = rig_open(seed, 1 + seed % 3, type);
        const twin y = build(&r);
        const float *got = rig_run(&r, y, false, 64);
        const double db = snr_db(y.values, got, (size_t)y.rows * y.channels);
        if (y.rows && !(db >= least_db(type)))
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
    conv_shape s = { .outputs = DRAW(96, 170), .stride = 1 };
    s.taps = DRAW(0, 3) ? 4 * DRAW(1, 3) - 1 : 5;
    s.dilation = DRAW(1, 9);
    s.pad_left = DRAW(0, (s.taps - 1) * s.dilation);
    s.pad_right = (s.taps - 1) * s.dilation - s.pad_left;
    const int rows = DRAW(0, 1) ? DRAW(1, 20) : DRAW(21, 220);
    const twin x = twin_input(r, rows, DRAW(96, 110)), added = twin_input(r, rows, s.outputs);
    const float slope = 0.25f * (float)DRAW(1, 4);
    const twin y = twin_conv(r, x, s, slope, DRAW(0, 1) ? &added : NULL, NULL, (float)DRAW(1, 2));
    const conv_layer *layer = &y.tensor->conv.layer;
    require((layer->lead > 0) == (layer->type <= TYPE_Q16 || on_ggml()));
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

static void check_convolutions(number_type type)
{
    check(linear, 9, type);
    if (is_blocked(type)) return;
    check(ordinary, 120, type);
    check(transposed, 40, type);
    check(lstm, 9, type);
    check(wide, 12, type);
}

static void convolutions_in_f32(void **state)
{
    (void)state;
    check_convolutions(TYPE_F32);
}

static void convolutions_in_other_types(void **state)
{
    (void)state;
    for (number_type type = TYPE_F32 + 1; type < TYPE_COUNT; type++)
        check_convolutions(type);
}

/* The second output repeats the first one's layer, with the activation as an op of its own. */
static void a_fused_activation_changes_no_bit(void **state)
{
    (void)state;
    const activation kinds[] = { ACTIVATION(ACT_GELU), GATED(ACT_SILU),
                                 ACTIVATION(ACT_GATED_TANH) };
    for (int seed = 1; seed <= 18; seed++) {
        rig one = rig_open(seed, 1 + seed % 4, seed % 2 ? TYPE_F32 : TYPE_Q8), *r = &one;
        const activation f = kinds[seed % COUNT_OF(kinds)];
        const int channels = seed % 5 ? FUSED_UNIT * DRAW(1, 20) : DRAW(3, 99);
        const conv_shape s = { 0, channels * activation_arity(f), .taps = 1, 1, 1 };
        const twin x = twin_input(r, DRAW(0, 1) ? DRAW(1, 9) : DRAW(40, 110), 32);
        const tensor *plain = twin_conv(r, x, s, 1, NULL, NULL, 1).tensor;
        const tensor *fused =
            op_conv(r->graph, &plain->conv.layer, x.tensor, (conv_extras){ .then = f });
        require((fused->op == OP_CONV) == (channels % FUSED_UNIT == 0));
        const tensor *both = op_concat(r->graph, fused, op_activate(r->graph, f, plain));
        const float *row = rig_run(r, (twin){ both, x.rows, 2 * channels, NULL }, false, 64);
        for (int t = 0; t < x.rows; t++, row += 2 * channels)
            require(results_agree(row + channels, row, channels, GGML_F32_DB));
        rig_close(r);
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

static twin rearranged(rig *r)
{
    const int channels = DRAW(1, 70);
    twin x =
        twin_columns(r, twin_input(r, DRAW(0, 1) ? DRAW(1, 3) : 200, channels + 2), 1, channels);
    for (int left = DRAW(1, 3); left > 0; left--)
        x = twin_rearrange(r, x, DRAW(ROWS_REVERSED, ROWS_LED_BY_MIRROR));
    return x;
}

static void row_ops(void **state)
{
    (void)state;
    check(light_ops, 40, TYPE_F32);
    check(codec_ops, 20, TYPE_F32);
    check(rearranged, 30, TYPE_F32);
}

static twin time_norm(rig *r)
{
    const int width = DRAW(0, 1) ? 1 : DRAW(2, 20), channels = width * DRAW(1, 20);
    const twin x = twin_columns(r, twin_input(r, DRAW(2, 400), channels + 3), 2, channels);
    const twin rows = twin_input_row(r, 2 * channels);
    const twin scale = twin_columns(r, rows, 0, channels),
               shift = twin_columns(r, rows, channels, channels);
    const int given = DRAW(0, 7);
    return twin_time_norm(r, x, width, given & 1, given & 2 ? &scale : NULL,
                          given & 4 ? &shift : NULL);
}

static void norms_over_time(void **state)
{
    (void)state;
    check(time_norm, 40, TYPE_F32);
}

/* Summing plain squares in f32 would leave no digit of this variance. */
static void a_large_mean_spoils_no_variance(void **state)
{
    (void)state;
    rig r = rig_open(1, 2, TYPE_F32);
    const twin x = twin_input(&r, 1000, 8);
    for (int i = 0; i < x.rows * x.channels; i++)
        x.values[i] += 3000;
    const twin y = twin_time_norm(&r, x, 2, false, NULL, NULL);
    require(snr_db(y.values, rig_run(&r, y, false, 64), (size_t)y.rows * y.channels) > 60);
    rig_close(&r);
}

static twin biased_attention(rig *r)
{
    const int head_dim = DRAW(1, 40), width = head_dim * DRAW(1, 3), rows = DRAW(1, 140);
    const twin q = twin_input(r, rows, width), k = twin_input(r, rows, width);
    const attention_layer layer = { head_dim, 0.3f, .bias_window = DRAW(1, 60) };
    return twin_attention(r, q, k, twin_input(r, rows, width), layer);
}

static twin relative_attention(rig *r)
{
    const int head_dim = DRAW(1, 40), width = head_dim * DRAW(1, 3);
    const twin x = twin_input(r, DRAW(0, 2) ? DRAW(1, 12) : DRAW(13, 110), 3 * width);
    const twin q = twin_columns(r, x, 0, width), k = twin_columns(r, x, width, width);
    const twin v = twin_columns(r, x, 2 * width, width);
    const int window = DRAW(0, 3) ? DRAW(1, 5) : RELATIVE_MAX_WINDOW;
    return twin_attention(
        r, q, k, v,
        (attention_layer){ head_dim, 1 / sqrtf((float)head_dim), .relative_window = window });
}

/* Grouped heads, turned in part, under each mask, and across several pages of keys. */
static twin masked_attention(rig *r)
{
    const int head_dim = DRAW(2, 90), narrow = head_dim * DRAW(1, 2), wide = narrow * DRAW(1, 5);
    const int rows = DRAW(0, 1) ? DRAW(1, 12) : DRAW(13, 200);
    const twin rope = twin_input(r, rows, 2 * DRAW(1, head_dim / 2));
    const twin x = twin_rope(r, twin_input(r, rows, wide + narrow), head_dim, rope);
    attention_layer layer = { head_dim, 0.3f, .causal = DRAW(0, 1) };
    layer.window = DRAW(0, 1) ? DRAW(1, 70) : 0;
    const twin q = twin_columns(r, x, 0, wide), k = twin_columns(r, x, wide, narrow);
    return twin_attention(r, q, k, twin_input(r, rows, narrow), layer);
}

/* Keys go by segments of 512, whose results are merged. */
static twin long_attention(rig *r)
{
    const twin x = twin_input(r, DRAW(500, 1100), 12);
    attention_layer layer = { 4, .scale = (float)DRAW(1, 8) };
    const int kind = DRAW(0, 3);
    if (kind == 0) layer.relative_window = 4;
    if (kind == 1) layer.bias_window = 40;
    if (kind >= 2) layer.window = DRAW(0, 1) * DRAW(1, 600);
    layer.causal = kind == 3;
    const twin q = twin_columns(r, x, 0, 4), k = twin_columns(r, x, 4, 4);
    return twin_attention(r, q, k, twin_columns(r, x, 8, 4), layer);
}

static void attention(void **state)
{
    (void)state;
    check(relative_attention, 40, TYPE_F32);
    check(biased_attention, 20, TYPE_F32);
    check(masked_attention, 50, TYPE_F32);
    check(long_attention, 12, TYPE_F32);
}

enum { FP16_DB = 66 }; /* 11 bits */

/* ggml's fused attention also sums the values in fp16, so its error grows with the root of the
 * number of keys. */
static double fp16_db(int keys)
{
    return FP16_DB - (on_ggml() ? 10 * log10(keys / 4.0) : 0);
}

/* Values far beyond fp16's range, and far below it, keep their digits. */
static void sixteen_bits_hold_values_of_any_size(void **state)
{
    (void)state;
    for (int seed = 1; !on_ggml() && seed <= 9; seed++) { /* A device's 16 bits are fp16. */
        rig one = rig_open(seed, 2, TYPE_F32), *r = &one;
        const int head_dim = DRAW(1, 130), rows = DRAW(1, 150);
        const float size = powf(1e6f, (float)(seed % 3 - 1));
        const twin q = twin_input(r, rows, head_dim), x = twin_input(r, rows, head_dim);
        for (int i = 0; i < rows * head_dim; i++)
            x.values[i] *= size;
        const twin y =
            twin_attention(r, q, x, x, (attention_layer){ head_dim, .scale = 0.3f / size });
        r->sequences = (sequence_list){ &(sequence){ rows, .fp16 = true }, 1 };
        const double db = snr_db(y.values, rig_run(r, y, false, 64), (size_t)rows * head_dim);
        require(db > FP16_DB && (db < LEAST_DB[TYPE_F32] || head_dim == 1 || rows == 1));
        rig_close(r);
    }
}

enum { LONG_ROWS = 1100, LONG_WIDTH = 16 };

/* Reads a prompt whole, and the rest in steps of `step` rows. */
static void attend_in_steps(int threads, bool fp16, int prompt, int step, float *out)
{
    rig r = rig_open(1, threads, TYPE_F32);
    twin x = twin_input(&r, LONG_ROWS, LONG_WIDTH);
    x.rows = 1; /* The formula is not needed. */
    const twin keys = twin_columns(&r, x, 3, 8);
    twin y =
        twin_attention(&r, x, keys, keys, (attention_layer){ 8, 2, KEYS_IN_CACHE, .causal = true });
    sequence s = { 0 };
    assert_ok(r.backend->cache_new(r.backend, (cache_shape){ 1, 1, 8, fp16 }, &s.cache));
    assert_ok(r.backend->cache_reserve(r.backend, s.cache, LONG_ROWS));
    for (; s.past < LONG_ROWS; s.past += s.rows) {
        y.rows = s.rows = MIN(LONG_ROWS - s.past, s.past ? step : prompt);
        r.inputs[0] = (source){ s.rows, .data = x.values + s.past * LONG_WIDTH };
        r.sequences = (sequence_list){ &s, 1 };
        memcpy(out + s.past * LONG_WIDTH, rig_run(&r, y, false, 64),
               sizeof *out * s.rows * LONG_WIDTH);
    }
    r.backend->cache_free(r.backend, s.cache);
    rig_close(&r);
}

/* With one head, a step's segments go to several threads. */
static void split_keys_give_the_bits_of_a_prompt(void **state)
{
    (void)state;
    static float whole[LONG_ROWS * LONG_WIDTH], stepped[LONG_ROWS * LONG_WIDTH];
    for (int fp16 = 0; fp16 < 2; fp16++) {
        attend_in_steps(1, fp16, LONG_ROWS, 0, whole);
        for (int step = 1; step <= 11; step += 10) {
            attend_in_steps(3, fp16, step == 1 ? 1015 : 500, step, stepped);
            require(results_agree(whole, stepped, COUNT_OF(whole),
                                  fp16 ? fp16_db(LONG_ROWS) : GGML_F32_DB));
        }
    }
}

enum { MIXED_WIDTH = 96, MIXED_ROWS = 260 };

/* Every op that mixes the rows of a sequence, on some rows of one input. */
static void run_mixing_ops(int threads, int first, int rows, sequence_list sequences, float *out)
{
    rig one = rig_open(1, threads, TYPE_F32), *r = &one;
    twin x = twin_input(r, MIXED_ROWS, MIXED_WIDTH);
    r->inputs[0] = (source){ x.rows = rows, .data = x.values += first * MIXED_WIDTH };
    const twin row = twin_tanh(r, twin_input_row(r, MIXED_WIDTH));
    conv_shape s = { 0, MIXED_WIDTH, 3, 1, 1, .pad_left = 1, .pad_right = 1 };
    x = twin_conv(r, twin_time_norm(r, x, 3, true, &row, &row), s, 1, &x, &row, 1);
    x = twin_depthwise(r, x, 5, 1);
    s.outputs = 16;
    x = twin_conv(r, x, s, 1, NULL, NULL, 1);
    x = twin_attention(r, x, x, x, (attention_layer){ 8, 0.3f, .bias_window = 9 });
    r->sequences = sequences;
    memcpy(out, rig_run(r, x, false, 64), sizeof *out * rows * x.channels);
    rig_close(r);
}

static void sequences_give_the_bits_that_they_give_alone(void **state)
{
    (void)state;
    static float together[MIXED_ROWS][16], alone[MIXED_ROWS][16];
    const sequence parts[] = { { .rows = 101 }, { .rows = 1 }, { .rows = 158 } };
    run_mixing_ops(3, 0, MIXED_ROWS, (sequence_list){ parts, 3 }, together[0]);
    for (int i = 0, first = 0; i < 3; first += parts[i++].rows)
        run_mixing_ops(1 + i % 2, first, parts[i].rows, (sequence_list){ 0 }, alone[first]);
    require(results_agree(alone[0], together[0], sizeof alone / sizeof(float), GGML_F32_DB));
}

static void many_threads_give_the_bits_of_one(void **state)
{
    (void)state;
    static float one[MIXED_ROWS][16], many[MIXED_ROWS][16];
    for (int rows = 5; rows <= MIXED_ROWS; rows += 85) {
        run_mixing_ops(1, 0, rows, (sequence_list){ 0 }, one[0]);
        for (int threads = 14; threads <= 64; threads += 50) {
            run_mixing_ops(threads, 0, rows, (sequence_list){ 0 }, many[0]);
            require(results_agree(one[0], many[0], (size_t)rows * 16, GGML_F32_DB));
        }
    }
}

/* Two sequences go on from one prefix with the same rows, and each must match the whole. */
static void check_prefix(int shared, int own, bool fp16)
{
    rig r = rig_open(shared, 2, TYPE_F32);
    backend *b = r.backend;
    const twin x = twin_input(&r, shared + own, 24);
    const attention_layer layer = { 8, 0.3f, KEYS_IN_CACHE, .slot = 1, .causal = true };
    twin y = twin_attention(&r, x, x, x, layer);
    kv_cache *caches[3];
    for (int i = 0; i < 3; i++) {
        assert_ok(b->cache_new(b, (cache_shape){ 2, 3, 8, fp16 }, &caches[i]));
        assert_ok(b->cache_reserve(b, caches[i], i ? own : shared));
    }
    r.inputs[0].rows = y.rows = shared;
    r.sequences = (sequence_list){ &(sequence){ shared, .cache = caches[0] }, 1 };
    rig_run(&r, y, false, 64);
    for (int i = 1; i < 3; i++) {
        sequence s = { .cache = caches[i], .prefix = caches[0], .prefix_rows = shared };
        for (; s.past < own; s.past += s.rows) { /* row by row, or all at once */
            const int at = (shared + s.past) * x.channels;
            r.inputs[0] = (source){ y.rows = s.rows = i == 1 ? 1 : own, .data = x.values + at };
            r.sequences = (sequence_list){ &s, 1 };
            const double db =
                snr_db(y.values + at, rig_run(&r, y, false, 64), (size_t)s.rows * y.channels);
            if (!(db > (fp16 ? fp16_db(shared + own) : least_db(TYPE_F32))))
                fail_test("%.1f dB", db);
        }
    }
    for (int i = 0; i < 3; i++)
        b->cache_free(b, caches[i]);
    rig_close(&r);
}

static void a_prefix_is_seen_as_earlier_rows(void **state)
{
    (void)state;
    static const int lengths[] = { 1, 63, 64, 65, 130, 470 };
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++)
        check_prefix(lengths[i / 2], 70, i % 2);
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
        cmocka_unit_test(convolutions_in_f32),
        cmocka_unit_test(convolutions_in_other_types),
        cmocka_unit_test(a_fused_activation_changes_no_bit),
        cmocka_unit_test(row_ops),
        cmocka_unit_test(attention),
        cmocka_unit_test(sixteen_bits_hold_values_of_any_size),
        cmocka_unit_test(split_keys_give_the_bits_of_a_prompt),
        cmocka_unit_test(norms_over_time),
        cmocka_unit_test(a_large_mean_spoils_no_variance),
        cmocka_unit_test(sequences_give_the_bits_that_they_give_alone),
        cmocka_unit_test(many_threads_give_the_bits_of_one),
        cmocka_unit_test(a_prefix_is_seen_as_earlier_rows),
        cmocka_unit_test(first_failure_sticks),
    };
    cmocka_set_skip_filter(getenv("LEFT_OUT")); /* see ggml/if-gpu */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
