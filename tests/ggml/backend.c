/* What the GPU back end promises beyond the ops' results: types, reuse, fallback and memory. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "graph/twin.h"

#include "backends/ggml/cache.h"

enum { F32_DB = 100 };

static device *device_of(const rig *r)
{
    return (device *)r->backend;
}

static double db_of(rig *r, twin y)
{
    return snr_db(y.values, rig_run(r, y, false, 64), (size_t)y.rows * y.channels);
}

static twin linear(rig *r, twin x, int outputs)
{
    const conv_shape s = { .outputs = outputs, .taps = 1, .stride = 1, .dilation = 1 };
    return twin_conv(r, x, s, 1, NULL, NULL, 1);
}

/* ---- Types ----------------------------------------------------------------------------------- */

/* The bounds are those of graph/ops.c. */
static void weights_keep_their_size_on_the_device(void **state)
{
    (void)state;
    enum { INPUTS = 1024, OUTPUTS = 2048, SHARED_CHUNK = 1 << 20 };
    static const struct {
        number_type asked, given;
        double least_db;
    } cases[] = { { TYPE_F32, TYPE_F32, F32_DB }, { TYPE_Q16, TYPE_Q16, 60 },
                  { TYPE_BF16, TYPE_BF16, 42 },   { TYPE_Q8, TYPE_Q8, 43 },
                  { TYPE_Q4, TYPE_Q4, 21 },       { TYPE_INT8, TYPE_Q8, 43 } };
    _Static_assert(COUNT_OF(cases) == TYPE_COUNT, "each type needs a form in weights.c");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig r = rig_open(1, 2, cases[i].asked);
        const twin y = linear(&r, twin_input(&r, 1, INPUTS), OUTPUTS);
        assert_int_equal(y.tensor->conv.layer.type, cases[i].given);
        assert_int_equal(device_of(&r)->used - SHARED_CHUNK,
                         INPUTS * OUTPUTS * type_bytes(cases[i].given));
        require(db_of(&r, y) >= cases[i].least_db && r.backend->ops_on_cpu == 0);
        rig_close(&r);
    }
}

/* Too large to go row by row. Without the split, a GPU gives 70 dB. */
static void a_large_product_keeps_the_digits_of_f32(void **state)
{
    (void)state;
    rig r = rig_open(1, 2, TYPE_F32);
    require(db_of(&r, linear(&r, twin_input(&r, 1500, 1500), 30)) >= F32_DB);
    rig_close(&r);
}

/* ---- Ops that the device lacks --------------------------------------------------------------- */

static int short_tiles(const backend *b, int channels)
{
    (void)b, (void)channels;
    return 16;
}

static twin streamed_ops(rig *r)
{
    enum { ROWS = 40, WIDTH = 8 };
    const twin x = twin_embed(r, ROWS, 11, WIDTH), row = twin_input_row(r, WIDTH);
    const conv_shape wide = { 0, WIDTH, 3, 1, 2, 2, 2, .mirrored = true };
    const conv_shape up = { 0, WIDTH, 4, 2, 1, 1, 1, .transposed = true };
    twin y = twin_conv(r, twin_snake(r, x), wide, 0.1f, &x, &row, 1);
    y = twin_modulate(r, twin_layer_norm(r, twin_depthwise(r, y, 5, 1)), row, y);
    y = twin_gate(r, twin_concat(r, twin_add(r, y, x), y));
    return twin_conv(r, y, up, 1, NULL, NULL, 1);
}

static twin whole_ops(rig *r)
{
    twin x = twin_rearrange(r, twin_input(r, 9, 16), ROWS_DOUBLED);
    x = twin_rope(r, twin_time_norm(r, x, 4, true, NULL, NULL), 8, twin_input(r, x.rows, 8));
    return linear(r, twin_attention(r, x, x, x, (attention_layer){ 8, 0.3f, .causal = true }), 6);
}

static unsigned kinds_in(const graph *g)
{
    unsigned kinds = 0;
    const tensor_list all = graph_tensors(g);
    for (int i = 0; i < all.count; i++)
        kinds |= 1u << all.items[i]->op;
    return kinds & ~(1u << OP_INPUT | 1u << OP_COLUMNS);
}

/* Each op alone, and then random sets of them. History crosses in both directions. */
static void any_ops_may_fall_to_the_cpu(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int trial = 0; trial < 2 * 32; trial++) {
        rig r = rig_open(trial, 2, TYPE_F32);
        r.backend->tile_rows = short_tiles;
        const twin y = trial % 2 ? whole_ops(&r) : streamed_ops(&r);
        const unsigned lacking = trial / 2 < 24 ? 1u << trial / 2 : (unsigned)test_random(&random);
        device_of(&r)->lacking = lacking;
        if (!(db_of(&r, y) >= F32_DB)) fail_test("without the ops %#x", lacking);
        assert_int_equal(r.backend->ops_on_cpu, lacking & kinds_in(r.graph));
        rig_close(&r);
    }
}

static void a_layer_on_the_cpu_keeps_its_type(void **state)
{
    (void)state;
    for (number_type type = 0; type < TYPE_COUNT; type++) {
        rig r = rig_open(1, 2, type);
        device_of(&r)->lacking = 1u << OP_CONV;
        const double db = db_of(&r, linear(&r, twin_input(&r, 3, 200), 50));
        require(type == TYPE_F32 ? db >= F32_DB : db < 90 && db > (type == TYPE_Q4 ? 21 : 38));
        rig_close(&r);
    }
}

/* ---- Decoding -------------------------------------------------------------------------------- */

enum { HEADS = 2, DEPTH = 8, WIDTH = HEADS * DEPTH, POSITIONS = 300 };

typedef struct {
    rig rig;
    twin x, y;
} decoder;

typedef struct {
    const decoder *decoder;
    runner *runner;
    sequence sequence;
    float got[POSITIONS][WIDTH];
} request;

static decoder open_decoder(void)
{
    decoder d = { .rig = rig_open(1, 2, TYPE_F32) };
    d.x = twin_input(&d.rig, POSITIONS, WIDTH);
    const twin h = linear(&d.rig, d.x, WIDTH);
    const attention_layer layer = { DEPTH, 0.3f, KEYS_IN_CACHE, .slot = 1, .causal = true };
    d.y = twin_attention(&d.rig, h, h, d.x, layer);
    graph_output(d.rig.graph, d.y.tensor);
    return d;
}

static request *open_request(const decoder *d)
{
    backend *b = d->rig.backend;
    request *q = calloc(1, sizeof *q);
    require(q);
    q->decoder = d;
    assert_ok(runner_new(d->rig.graph, b, NULL, &q->runner));
    assert_ok(b->cache_new(b, (cache_shape){ 2, HEADS, DEPTH, false }, &q->sequence.cache));
    return q;
}

static utter_status give(request *q, const float *x, int rows)
{
    backend *b = q->decoder->rig.backend;
    sequence *s = &q->sequence;
    s->rows = rows;
    TRY(b->cache_reserve(b, s->cache, s->past + rows));
    TRY(runner_start(q->runner, &(source){ rows, .data = x }, false));
    runner_set_sequences(q->runner, (sequence_list){ s, 1 });
    TRY(runner_read(q->runner, 0, q->got[s->past], rows, &(size_t){ 0 }));
    s->past += rows;
    return UTTER_OK;
}

static utter_status step(request *q, int rows)
{
    return give(q, q->decoder->x.values + q->sequence.past * WIDTH, rows);
}

static void close_request(request *q)
{
    backend *b = q->decoder->rig.backend;
    runner_free(q->runner);
    b->cache_free(b, q->sequence.cache);
    free(q);
}

static void check_and_close(request *q)
{
    require(snr_db(q->decoder->y.values, q->got[0], (size_t)q->sequence.past * WIDTH) >= F32_DB);
    close_request(q);
}

static void steps_share_a_plan_until_the_span_grows(void **state)
{
    (void)state;
    decoder d = open_decoder();
    request *q = open_request(&d);
    while (q->sequence.past < POSITIONS) {
        assert_ok(step(q, 1));
        assert_int_equal(device_of(&d.rig)->plans_built, q->sequence.past <= 256 ? 1 : 2);
    }
    check_and_close(q);
    rig_close(&d.rig);
}

static void a_cache_serves_the_device_and_the_cpu_in_turn(void **state)
{
    (void)state;
    decoder d = open_decoder();
    request *q = open_request(&d);
    for (int turn = 0; turn < 10; turn++) {
        device_of(&d.rig)->lacking = turn % 2 << OP_ATTENTION;
        assert_ok(step(q, POSITIONS / 10));
    }
    assert_int_equal(d.rig.backend->ops_on_cpu, 1u << OP_ATTENTION);
    check_and_close(q);
    rig_close(&d.rig);
}

static float *spoilt_row(void)
{
    static float row[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        row[i] = i % 2 ? NAN : INFINITY;
    return row;
}

/* A mask cannot hide a NaN: not that of a live request, of an ended one, or of a step undone. */
static void a_nan_stays_with_its_request(void **state)
{
    (void)state;
    decoder d = open_decoder();
    request *good = open_request(&d), *spoilt = open_request(&d), *undone = open_request(&d);
    assert_ok(step(good, 5));
    assert_ok(step(spoilt, 3));
    assert_ok(give(spoilt, spoilt_row(), 1));
    require(isnan(spoilt->got[3][0]));
    assert_ok(step(good, 70));
    close_request(spoilt);

    assert_ok(step(undone, 2)); /* in the cells of `spoilt` */
    assert_ok(give(undone, spoilt_row(), 1));
    undone->sequence.past = 1;
    assert_ok(step(undone, 1));
    check_and_close(undone);
    check_and_close(good);
    rig_close(&d.rig);
}

/* Runs the waiting rows of some requests together. */
static void step_together(request *const *requests, int count)
{
    static float x[POSITIONS * 8][WIDTH];
    sequence sequences[8];
    int rows = 0;
    for (int i = 0; i < count; rows += sequences[i++].rows) {
        const sequence *s = &requests[i]->sequence;
        backend *b = requests[i]->decoder->rig.backend;
        assert_ok(b->cache_reserve(b, s->cache, s->past + s->rows));
        sequences[i] = *s;
        memcpy(x[rows], requests[i]->decoder->x.values + s->past * WIDTH, s->rows * sizeof *x);
    }
    runner *r = requests[0]->runner;
    assert_ok(runner_start(r, &(source){ rows, .data = x }, false));
    runner_set_sequences(r, (sequence_list){ sequences, count });
    assert_ok(runner_read(r, 0, x[0], rows, &(size_t){ 0 }));
    for (int i = 0, at = 0; i < count; at += sequences[i++].rows) {
        memcpy(requests[i]->got[sequences[i].past], x[at], sequences[i].rows * sizeof *x);
        requests[i]->sequence.past += sequences[i].rows;
    }
}

/* Any requests in any order, with extents of two sizes, and a NaN in a lane between them. */
static void any_requests_may_share_a_step(void **state)
{
    (void)state;
    uint64_t random = 1;
    decoder d = open_decoder();
    request *all[7], *spoilt = NULL;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_ok(step(all[i] = open_request(&d), i % 2 ? 1 : 230));
        if (i == 2) assert_ok(give(spoilt = open_request(&d), spoilt_row(), 1));
    }
    for (int turn = 0; turn < 17; turn++) {
        const int count = test_random_between(&random, 1, COUNT_OF(all));
        for (int i = 0; i < count; i++) {
            const int other = test_random_between(&random, i, COUNT_OF(all) - 1);
            request *q = all[other];
            all[other] = all[i];
            all[i] = q;
            q->sequence.rows = test_random_between(&random, 1, 4);
        }
        step_together(all, count);
    }
    for (size_t i = 0; i < COUNT_OF(all); i++)
        check_and_close(all[i]);
    close_request(spoilt);
    rig_close(&d.rig);
}

static void a_short_request_reads_no_cells_of_a_long_one(void **state)
{
    (void)state;
    decoder d = open_decoder();
    request *both[] = { open_request(&d), open_request(&d) };
    assert_ok(step(both[0], POSITIONS - 1));
    both[0]->sequence.rows = both[1]->sequence.rows = 1;
    step_together(both, 2);
    const buffer *groups = &gpu_lanes(device_of(&d.rig), KEYS_IN_CACHE)->groups;
    assert_int_equal(COUNT_IN(lane_group, *groups), 2);
    assert_int_equal(ITEMS(lane_group, *groups)[1].cells, SPAN_CELLS);
    check_and_close(both[0]);
    check_and_close(both[1]);
    rig_close(&d.rig);
}

static void *decode(void *q)
{
    for (int i = 0; i < POSITIONS / 10; i++)
        if (step(q, 10) != UTTER_OK) return q;
    return NULL;
}

/* Their extents move, and the pool grows under them. */
static void requests_may_run_at_once(void **state)
{
    (void)state;
    decoder d = open_decoder();
    request *requests[3];
    pthread_t threads[COUNT_OF(requests)];
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        require(pthread_create(&threads[i], NULL, decode, requests[i] = open_request(&d)) == 0);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        void *failed;
        require(pthread_join(threads[i], &failed) == 0 && !failed);
        check_and_close(requests[i]);
    }
    rig_close(&d.rig);
}

/* As in a song's diffusion: a window over the rows, and then a context of any length. */
static void a_repeated_pass_sends_no_mask(void **state)
{
    (void)state;
    enum { CONTEXT_ROWS = 77 };
    decoder d = open_decoder();
    request *context = open_request(&d);
    assert_ok(step(context, CONTEXT_ROWS));

    rig pass = { d.rig.backend, graph_new(), .inputs = { d.rig.inputs[0] } };
    const tensor *x = op_input(pass.graph, WIDTH);
    const attention_layer near = { DEPTH, 0.3f, .window = 9 };
    const attention_layer far = { DEPTH, 0.3f, KEYS_OF_CONTEXT, .slot = 1 };
    x = op_attention(pass.graph, &far, op_attention(pass.graph, &near, x, x, x), NULL, NULL);
    graph_output(pass.graph, x);
    runner *r;
    assert_ok(runner_new(pass.graph, pass.backend, NULL, &r));
    static float got[3][POSITIONS][WIDTH];
    for (int run = 0; run < 3; run++) {
        const int64_t sent = device_of(&pass)->traffic.bytes_in;
        device_of(&pass)->lacking = (run == 2) << OP_ATTENTION;
        const sequence s = { POSITIONS, .context = context->sequence.cache,
                             .context_rows = CONTEXT_ROWS };
        assert_ok(runner_start(r, pass.inputs, false));
        runner_set_sequences(r, (sequence_list){ &s, 1 });
        assert_ok(runner_read(r, 0, got[run][0], POSITIONS, &(size_t){ 0 }));
        require(run != 1 || device_of(&pass)->traffic.bytes_in - sent < (int64_t)sizeof *got + 256);
    }
    require(snr_db(got[2][0], got[1][0], (size_t)POSITIONS * WIDTH) >=
            F32_DB); /* 2 is the CPU's. */
    runner_free(r);
    graph_free(pass.graph);
    close_request(context);
    rig_close(&d.rig);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static void weights_that_do_not_fit_are_refused(void **state)
{
    (void)state;
    static const float values[1 << 19];
    rig r = rig_open(1, 1, TYPE_F32);
    backend *b = r.backend;
    b->memory = device_of(&r)->used + (int64_t)sizeof values - 1;
    conv_layer layer = { .shape = { 1 << 10, 1 << 9, .taps = 1, .stride = 1, .dilation = 1 } };
    assert_fails(b->load_conv(b, &layer, r.allowed, values, NULL), UTTER_ENOMEM, "2 MB more");
    assert_fails(b->load_values(b, values, COUNT_OF(values), &(const float *){ 0 }), UTTER_ENOMEM,
                 "too little memory");
    rig_close(&r);
}

/* The cache, the queues and the scratch each run out in turn. */
static void a_step_that_does_not_fit_fails_and_may_be_tried_again(void **state)
{
    (void)state;
    decoder d = open_decoder();
    backend *b = d.rig.backend;
    const device *gpu = device_of(&d.rig);
    const int64_t weights = gpu->used;
    request *q = open_request(&d);
    assert_ok(step(q, 100));
    int failures = 0;
    utter_status status;
    for (b->memory = gpu->used; (status = step(q, 200)) != UTTER_OK; b->memory += 4000, failures++)
        assert_fails(status, UTTER_ENOMEM, "too little memory");
    require(failures > 10 && gpu->used <= b->memory);
    check_and_close(q);
    assert_int_equal(gpu->used,
                     weights + gpu->scratch_bytes + ggml_backend_buffer_get_size(gpu->mailbox));
    rig_close(&d.rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_keep_their_size_on_the_device),
        cmocka_unit_test(a_large_product_keeps_the_digits_of_f32),
        cmocka_unit_test(any_ops_may_fall_to_the_cpu),
        cmocka_unit_test(a_layer_on_the_cpu_keeps_its_type),
        cmocka_unit_test(steps_share_a_plan_until_the_span_grows),
        cmocka_unit_test(a_cache_serves_the_device_and_the_cpu_in_turn),
        cmocka_unit_test(a_nan_stays_with_its_request),
        cmocka_unit_test(any_requests_may_share_a_step),
        cmocka_unit_test(a_short_request_reads_no_cells_of_a_long_one),
        cmocka_unit_test(requests_may_run_at_once),
        cmocka_unit_test(a_repeated_pass_sends_no_mask),
        cmocka_unit_test(weights_that_do_not_fit_are_refused),
        cmocka_unit_test(a_step_that_does_not_fit_fails_and_may_be_tried_again),
    };
    if (!on_ggml()) skip_program("UTTER_DEVICE must be ggml-cpu or a GPU");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
