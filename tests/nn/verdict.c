/* The search for a mix, on a chain of made-up layers with two stages. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/devices.h"
#include "graph/runner.h"
#include "nn/probe.h"
#include "support/support.h"

enum { ROWS = 8, MOST_GROUPS = 8, OUTLIER_PERIOD = 13 };

/* x + W x, again and again. Even layers are the stage "even", and odd ones the stage "odd". */
typedef struct {
    int layers, width;
    float outlier; /* Each odd layer's input has some channels this much larger, and undoes that. */
    bool is_broken;
    backend *backend;
    graph *graph;
    verdict_list verdicts;
} chain;

typedef struct {
    int index, width;
    float outlier;
} made_up_matrix;

static utter_status read_rows(const void *user, int first, int count, float *values)
{
    const made_up_matrix *m = user;
    for (int row = first; row < first + count; row++) {
        uint64_t seed = (uint64_t)m->index << 32 | (unsigned)row;
        const float *start = values;
        for (int i = 0; i < m->width; i++) /* Most are copies, which are quicker to make. */
            *values++ =
                i < 61 ? test_random_float(&seed) / 8 / sqrtf((float)m->width) : start[i - 61];
        for (int i = 0; i < m->width; i += OUTLIER_PERIOD)
            values[i - m->width] /= m->outlier;
    }
    return UTTER_OK;
}

/* The bytes of weights that the back end holds in each group, and the most that it held in all. */
static double held[MOST_GROUPS], most_held;
static int loads;
static void (*real_unload)(backend *b, int group);

static void unload(backend *b, int group)
{
    held[group] = 0;
    real_unload(b, group);
}

static utter_status load(const void *data, net *n, type_set allowed, conv_layer *layer)
{
    backend *b = n->backend;
    TRY(b->load_linear(b, layer, allowed, &(row_source){ (void *)data, .read = read_rows }, NULL));
    require(b->group < MOST_GROUPS);
    held[b->group] += type_bytes(layer->type) * layer->shape.inputs * layer->shape.outputs;
    double all = 0;
    for (int group = 0; group < MOST_GROUPS; group++)
        all += held[group];
    most_held = MAX(most_held, all);
    loads++;
    return UTTER_OK;
}

static const tensor *with_outliers(net *n, const tensor *x, float outlier)
{
    float *gains = keep_until_exit(calloc(x->channels, sizeof *gains));
    for (int i = 0; i < x->channels; i++)
        gains[i] = i % OUTLIER_PERIOD ? 1 : outlier;
    const norm_layer norm = { net_load(n, gains, x->channels), NULL, 1e-5f, x->channels, true };
    return op_layer_norm(n->graph, &norm, x);
}

static utter_status record(void *model, net *n)
{
    chain *c = model;
    TRY(net_begin(n, &c->graph));
    const tensor *x = op_input(n->graph, c->width);
    for (int i = 0; i < c->layers; i++) {
        const made_up_matrix m = { i, c->width, i % 2 ? c->outlier : 1 };
        n->allowed =
            net_stage(n, (stage_types){ i % 2 ? "odd" : "even", FOR_DECODING, IN_Q8, 0, 0 });
        const conv_shape shape = { c->width, c->width, 1, .stride = 1, .dilation = 1 };
        const conv_layer layer =
            net_load_layer(n, shape, (layer_source){ load, &m, .size = sizeof m });
        x = net_note_op(n, op_conv(n->graph, &layer, with_outliers(n, x, m.outlier),
                                   (conv_extras){ .add = x }));
    }
    return net_output(n, x);
}

static utter_status make_input(void *model, buffer *input)
{
    const chain *c = model;
    return probe_noise((size_t)ROWS * c->width, c->is_broken ? NAN : 1, input);
}

static utter_status probe(void *model, const buffer *input, probe_output *out)
{
    const chain *c = model;
    flow *rows = NULL;
    utter_status status = flow_from_array(&rows, input->data, ROWS, c->width);
    if (status == UTTER_OK)
        status = flow_through(&rows, c->graph, NULL, &(flow_setting){ .backend = c->backend });
    return probe_drain(rows, status, out);
}

static utter_status try_loading(chain *c, utter_precision precision, int64_t memory)
{
    static const measured_network network = { "chain", OUTPUT_VALUES, record, probe, make_input };
    assert_ok(backend_open(NULL, 2, &c->backend));
    real_unload = c->backend->unload;
    c->backend->unload = unload;
    if (memory) c->backend->memory = memory;
    memset(held, 0, sizeof held);
    most_held = loads = 0;
    net n = { .backend = c->backend, .precision = precision, .verdicts = &c->verdicts };
    const utter_status status = net_record_measured(&n, &network, c);
    net_finish(&n);
    return status;
}

static void chain_free(chain *c)
{
    graph_free(c->graph);
    c->backend->close(c->backend);
    verdict_list_free(&c->verdicts);
}

static bool is_in_8_bits(const chain *c, const char *stage)
{
    const char *type = strstr(c->verdicts.items[0].stages, stage) + strlen(stage) + 1;
    return strncmp(type, "q8", 2) == 0 || strncmp(type, "int8", 4) == 0;
}

/* On another input than the probe's. */
static const float *output_of(const chain *c)
{
    buffer input = { 0 };
    uint64_t seed = 5;
    for (int i = 0; i < ROWS * c->width; i++)
        assert_ok(buffer_append(&input, &(float){ test_random_float(&seed) }, sizeof(float)));
    probe_output out = { 0 };
    assert_ok(probe((void *)c, &input, &out));
    buffer_free(&input);
    return keep_until_exit(out.values.data);
}

static void only_the_guilty_stage_backs_off(void **state)
{
    (void)state;
    chain exact = { 4, 128, .outlier = 512 }, measured = exact, blind = exact;
    assert_ok(try_loading(&exact, UTTER_PRECISION_F32, 0));
    assert_ok(try_loading(&blind, UTTER_PRECISION_Q8, 0));
    assert_ok(try_loading(&measured, UTTER_PRECISION_AUTO, 0));
    assert_int_equal(exact.verdicts.count + blind.verdicts.count, 0);
    require(is_in_8_bits(&measured, "even") && !is_in_8_bits(&measured, "odd"));
    require(measured.verdicts.items[0].decibels >= 35);

    const float *want = output_of(&exact);
    require(snr_db(want, output_of(&blind), (size_t)ROWS * exact.width) < 30);
    require(snr_db(want, output_of(&measured), (size_t)ROWS * exact.width) > 30);
    chain_free(&exact);
    chain_free(&blind);
    chain_free(&measured);
}

/* The chain has 84 MB in f32, and 22 in 8 bits. Each layer is packed once in each. */
static void weights_in_f32_are_never_all_held(void **state)
{
    (void)state;
    chain c = { 20, 1024, .outlier = 1 };
    assert_ok(try_loading(&c, UTTER_PRECISION_AUTO, 0));
    require(is_in_8_bits(&c, "even") && is_in_8_bits(&c, "odd"));
    require(most_held < 72e6);
    assert_int_equal(loads, 2 * c.layers);
    double left = 0;
    for (int group = 0; group < MOST_GROUPS; group++)
        left += held[group];
    require(left < 23e6);
    chain_free(&c);
}

static void a_mix_that_cannot_fit_is_refused(void **state)
{
    (void)state;
    if (on_ggml()) skip(); /* A device counts its own bytes, in whole chunks. */
    chain c = { 4, 128, .outlier = 512 };
    assert_fails(try_loading(&c, UTTER_PRECISION_AUTO, (int64_t)5 * 128 * 128), UTTER_ENOMEM,
                 "choose a lower precision");
    chain_free(&c);
}

static void what_cannot_be_measured_stays_in_f32(void **state)
{
    (void)state;
    chain c = { 2, 64, 1, .is_broken = true };
    assert_ok(try_loading(&c, UTTER_PRECISION_AUTO, 0));
    assert_string_equal(c.verdicts.items[0].stages, "even f32, odd f32");
    require(isnan(c.verdicts.items[0].decibels));
    chain_free(&c);
}

static void either_end_can_be_forced(void **state)
{
    (void)state;
    chain fastest = { 4, 128, .outlier = 512 }, safest = fastest;
    setenv("UTTER_MIX", "fastest", 1);
    assert_ok(try_loading(&fastest, UTTER_PRECISION_AUTO, 0));
    setenv("UTTER_MIX", "safest", 1);
    assert_ok(try_loading(&safest, UTTER_PRECISION_AUTO, 0));
    unsetenv("UTTER_MIX");
    require(is_in_8_bits(&fastest, "odd") && isnan(fastest.verdicts.items[0].decibels));
    assert_string_equal(safest.verdicts.items[0].stages, "even f32, odd f32");
    chain_free(&fastest);
    chain_free(&safest);
}

static double error_of(output_kind kind, int width, const float *a, const float *b, size_t count)
{
    probe_output exact = { .width = width }, rounded = exact;
    assert_ok(buffer_append(&exact.values, a, count * sizeof *a));
    assert_ok(buffer_append(&rounded.values, b, count * sizeof *b));
    assert_ok(fidelity_analyse(kind, &exact));
    assert_ok(fidelity_analyse(kind, &rounded));
    const double error = fidelity_error(kind, &exact, &rounded);
    buffer_free(&exact.values);
    buffer_free(&rounded.values);
    return error;
}

static void errors_follow_their_formulas(void **state)
{
    (void)state;
    /* (1/2, 1/2) against (1/4, 3/4), and then against itself with an offset. */
    const float even[] = { 0, 0, 1, 1 }, uneven[] = { 0, logf(3), 900, 900 };
    assert_float_equal(error_of(OUTPUT_LOGITS, 2, even, uneven, 4), log(4.0 / 3) / 4, 1e-6);
    require(isinf(error_of(OUTPUT_LOGITS, 2, even, (float[]){ 0, NAN, 1, 1 }, 4)));

    /* A sound has the magnitudes of its negative, so only the gain of 1.1 counts. */
    enum { SAMPLES = 3000 };
    float sound[SAMPLES], negative[SAMPLES];
    uint64_t seed = 1;
    for (int i = 0; i < SAMPLES; i++)
        negative[i] = -1.1f * (sound[i] = test_random_float(&seed));
    assert_float_equal(error_of(OUTPUT_SOUND, 2, sound, negative, SAMPLES), 0.01, 1e-5);
    assert_float_equal(error_of(OUTPUT_VALUES, 2, sound, negative, SAMPLES), 2.1 * 2.1, 1e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_guilty_stage_backs_off),
        cmocka_unit_test(weights_in_f32_are_never_all_held),
        cmocka_unit_test(a_mix_that_cannot_fit_is_refused),
        cmocka_unit_test(what_cannot_be_measured_stays_in_f32),
        cmocka_unit_test(either_end_can_be_forced),
        cmocka_unit_test(errors_follow_their_formulas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
