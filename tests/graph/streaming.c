/* The runner: random networks give the same bits however they are tiled, threaded and read. */
#include <string.h>

#include "graph/track.h"
#include "graph/twin.h"

#define DRAW(low, high) test_random_between(&r->random, low, high)

static int forced_tile;

static int forced_tile_rows(const backend *b, int channels)
{
    (void)b, (void)channels;
    return forced_tile;
}

/* Keeps the length, with the padding shared out at random. */
static conv_shape same_length(rig *r, int outputs)
{
    conv_shape s = { .outputs = outputs, .stride = 1 };
    s.taps = DRAW(1, 5);
    s.dilation = DRAW(1, 4);
    s.pad_left = DRAW(0, (s.taps - 1) * s.dilation);
    s.pad_right = (s.taps - 1) * s.dilation - s.pad_left;
    s.mirrored = s.pad_right <= s.pad_left && DRAW(0, 1);
    return s;
}

static twin resampled(rig *r, twin x, int factor, bool up, const twin *add)
{
    conv_shape s = { .outputs = x.channels, .stride = factor, .dilation = 1, .transposed = up };
    s.taps = DRAW(factor, 2 * factor);
    s.pad_left = DRAW(0, s.taps - factor);
    s.pad_right = s.taps - factor - s.pad_left;
    return twin_conv(r, x, s, 0.1f, add, NULL, 1);
}

static twin random_block(rig *r, twin x, twin row)
{
    const int width = x.channels, factor = DRAW(2, 3);
    switch (DRAW(0, 7)) {
    case 0: { /* branches of different delays that meet again */
        const twin a = twin_conv(r, x, same_length(r, width), 0.1f, &x, NULL, 1);
        const twin b = twin_depthwise(r, x, 3, DRAW(1, 9));
        return twin_conv(r, a, same_length(r, width), 0.1f, &b, &row, 0.5f);
    }
    case 1: return twin_gate(r, twin_conv(r, x, same_length(r, 2 * width), 1, NULL, NULL, 1));
    case 2: return twin_tanh(r, twin_columns(r, twin_concat(r, x, twin_tanh(r, x)), 1, width));
    case 3: return resampled(r, x, factor, true, NULL);
    case 4: return resampled(r, x, factor, false, NULL);
    case 5: { /* The state is a stage's result, or lies within one. */
        const twin gates = twin_conv(r, x, same_length(r, 4 * LSTM_UNIT), 1, NULL, NULL, 1);
        twin h = twin_lstm(r, gates);
        if (DRAW(0, 1)) h = resampled(r, h, factor, false, NULL);
        return twin_conv(r, h, same_length(r, width), 1, NULL, NULL, 1);
    }
    case 6: { /* mirrored to fill the last stride */
        const conv_shape s = {
            0, width, 2 * factor, factor, 1, factor, factor - 1, .mirrored = true
        };
        return twin_conv(r, x, s, 1, NULL, NULL, 1);
    }
    default: /* a residual that jumps over another rate */
        return resampled(r, resampled(r, x, factor, true, NULL), factor, false, &x);
    }
}

/* Wide enough for Winograd's form, whose pairs of rows a tile may split. */
static twin wide_block(rig *r, twin x)
{
    const twin wide = twin_conv(r, x, same_length(r, 96), 1, NULL, NULL, 1);
    conv_shape s = { .outputs = 96, .stride = 1 };
    s.taps = 4 * DRAW(1, 2) - 1;
    s.dilation = DRAW(1, 5);
    s.pad_left = DRAW(0, (s.taps - 1) * s.dilation);
    s.pad_right = (s.taps - 1) * s.dilation - s.pad_left;
    const twin y = twin_conv(r, wide, s, 0.1f, &wide, NULL, 1);
    return twin_conv(r, y, same_length(r, x.channels), 1, NULL, NULL, 1);
}

/* Frames give the weights for their own rows at a higher rate, and a tile may end within one. */
static twin framed_block(rig *r, twin x)
{
    const int inputs = FRAME_PANEL * DRAW(1, 2), outputs = 2 * FRAME_PANEL;
    const int count = (1 + 2 * DRAW(0, 1)) * inputs * outputs;
    const twin weights = twin_conv(r, x, same_length(r, count), 1, NULL, NULL, 0.1f);
    const twin bias = twin_conv(r, x, same_length(r, outputs), 1, NULL, NULL, 1);
    twin y = resampled(r, x, DRAW(1, 7), true, NULL);
    y = twin_frame_conv(r, twin_conv(r, y, same_length(r, inputs), 1, NULL, NULL, 1), weights,
                        bias);
    return twin_conv(r, y, same_length(r, x.channels), 1, NULL, NULL, 1);
}

static twin random_network(rig *r)
{
    const int rows = DRAW(0, 3) ? DRAW(20, 90) : DRAW(0, 5), width = DRAW(2, 9);
    twin x = twin_input(r, rows, width);
    const twin row = twin_tanh(r, twin_input_row(r, width));
    if (DRAW(0, 7) == 0) x = wide_block(r, x);
    if (rows && DRAW(0, 23) == 0) x = framed_block(r, x);
    for (int blocks = DRAW(1, 5); blocks > 0; blocks--)
        x = random_block(r, x, row);
    return x;
}

/* Serves an array without telling its length. */
typedef struct {
    source array;
    int channels;
    int64_t served;
} trickle;

static utter_status read_trickle(void *user, int64_t first, int *count, float *rows)
{
    trickle *t = user;
    assert_int_equal(first, t->served);
    *count = (int)MIN(*count, t->array.rows - first);
    memcpy(rows, (const float *)t->array.data + first * t->channels,
           (size_t)*count * t->channels * sizeof *rows);
    t->served += *count;
    return UTTER_OK;
}

static void check_network(uint64_t seed, number_type type)
{
    rig whole = rig_open(seed, 1, type);
    const twin y = random_network(&whole);
    const size_t count = (size_t)y.rows * y.channels;
    forced_tile = 1 << 20;
    whole.backend->tile_rows = forced_tile_rows;
    const float *want = rig_run(&whole, y, false, y.rows + 1);
    if (count && type == TYPE_F32 && !(snr_db(y.values, want, count) >= 100))
        fail_test("seed %d differs from the formula", (int)seed);

    for (int threads = 1; threads <= 3; threads++) {
        rig tiled = rig_open(seed, threads, type), *r = &tiled;
        const twin again = random_network(r);
        trickle t = { r->inputs[0], graph_tensors(r->graph).items[0]->channels, 0 };
        if (threads != 2) r->inputs[0] = (source){ ROWS_UNKNOWN, .read = read_trickle, .user = &t };
        r->random += threads;
        forced_tile = DRAW(1, 16);
        r->backend->tile_rows = forced_tile_rows;
        const bool eager = DRAW(0, 1);
        if (!results_agree(want, rig_run(r, again, eager, DRAW(1, 40)), count,
                           type == TYPE_F32 ? GGML_F32_DB : GGML_ROUNDED_DB))
            fail_test("seed %d differs with %d threads and tiles of %d", (int)seed, threads,
                      forced_tile);
        rig_close(r);
    }
    rig_close(&whole);
}

static void tiles_threads_and_reads_change_nothing(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 400; seed++)
        check_network(seed, seed % 2 ? TYPE_F32 : seed % 4 ? TYPE_Q16 : TYPE_BF16);
}

static int allocations;
static void *(*real_alloc)(backend *, size_t, lifetime);

static void *counting_alloc(backend *b, size_t bytes, lifetime life)
{
    allocations++;
    return real_alloc(b, bytes, life);
}

static utter_status read_endless(void *user, int64_t first, int *count, float *rows)
{
    *(int64_t *)user = first + *count;
    memset(rows, 0, (size_t)*count * 8 * sizeof *rows);
    return UTTER_OK;
}

static void endless_input_starts_early_and_stops_allocating(void **state)
{
    (void)state;
    rig one = rig_open(1, 1, TYPE_F32), *r = &one;
    twin x = twin_input(r, 1, 8);
    x = twin_conv(r, x, same_length(r, 8), 1, &x, NULL, 1);
    x = resampled(r, x, 4, true, NULL);
    x = twin_conv(r, x, same_length(r, 8), 1, &x, NULL, 1);
    graph_output(r->graph, x.tensor);
    real_alloc = r->backend->alloc;
    r->backend->alloc = counting_alloc;

    runner *run;
    int64_t taken = 0;
    static float rows[1000][8];
    size_t count;
    assert_ok(runner_new(r->graph, r->backend, NULL, &run));
    assert_ok(
        runner_start(run, &(source){ ROWS_UNKNOWN, .read = read_endless, .user = &taken }, true));
    assert_ok(runner_read(run, 0, rows[0], 4, &count));
    assert_in_range(taken, 1, 1 + 16 + 1 + 4); /* The reach of the three ops, at most. */

    int warm = 0;
    for (int i = 0; i < 400; i++) {
        if (i == 100) warm = allocations;
        assert_ok(runner_read(run, 0, rows[0], COUNT_OF(rows), &count));
        assert_int_equal(count, COUNT_OF(rows));
    }
    assert_int_equal(allocations, warm);
    runner_free(run);
    rig_close(r);
}

static void cancelling_and_unequal_branches_are_errors(void **state)
{
    (void)state;
    rig r = rig_open(1, 2, TYPE_F32);
    const twin a = twin_input(&r, 9, 4), b = twin_input(&r, 9, 4);
    graph_output(r.graph, twin_add(&r, a, b).tensor);
    atomic_bool cancel = true;
    runner *run;
    float rows[9][4];
    size_t count;
    assert_ok(runner_new(r.graph, r.backend, &cancel, &run));
    assert_ok(runner_start(run, r.inputs, false));
    assert_fails(runner_read(run, 0, rows[0], 9, &count), UTTER_ECANCELLED, "cancelled");

    r.inputs[1].rows = 8;
    assert_fails(runner_start(run, r.inputs, false), UTTER_EFORMAT, "unequal length");
    runner_free(run);
    rig_close(&r);
}

static void live_blocks_never_overlap_and_dead_ones_are_reused(void **state)
{
    (void)state;
    enum { BLOCKS = 60, LIFE = 4, LARGEST = 1024 };
    for (uint64_t seed = 1; seed <= 50; seed++) {
        uint64_t random = seed;
        block b[BLOCKS];
        for (int i = 0; i < BLOCKS; i++) {
            b[i] = (block){ .bytes = test_random_between(&random, 0, LARGEST), .born = i };
            b[i].dies = i + test_random_between(&random, 0, LIFE);
        }
        const size_t size = layout_blocks(b, BLOCKS);
        require(size <= (2 * LIFE + 1) * LARGEST); /* Each live block can follow a gap too small. */
        for (int i = 0; i < BLOCKS; i++) {
            require(b[i].offset % CACHE_LINE == 0 && b[i].offset + b[i].bytes <= size);
            for (int j = i + 1; j < BLOCKS && b[j].born <= b[i].dies; j++)
                require(b[i].offset + b[i].bytes <= b[j].offset ||
                        b[j].offset + b[j].bytes <= b[i].offset);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_threads_and_reads_change_nothing),
        cmocka_unit_test(endless_input_starts_early_and_stops_allocating),
        cmocka_unit_test(cancelling_and_unequal_branches_are_errors),
        cmocka_unit_test(live_blocks_never_overlap_and_dead_ones_are_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
