/* The tiny voices, whose names were lost by PyTorch's exporter, against their stored stages. */
#include "support/reference.h"
#include "support/support.h"
#include "support/tiny_voice.h"
#include "weights/weights.h"

static const struct {
    const char *name, *dilated;
    int dilation, third_rate;
    bool stores_exp;
} voices[] = {
    { "medium", "dec.resblocks.8.convs.1.weight", 12, 4, false },
    { "high", "dec.resblocks.11.convs1.2.weight", 5, 2, false },
    { "speakers", "dec.resblocks.8.convs.1.weight", 12, 4, true },
};

static const weight *find(const weight_file *file, const char *name)
{
    const weight *w = weights_find(file, name);
    if (!w) fail_test("%s has no \"%s\"", weights_path(file), name);
    return w;
}

static void lost_names_are_found(void **state)
{
    (void)state;
    for (size_t v = 0; v < COUNT_OF(voices); v++) {
        weight_file *file;
        assert_ok(weights_open(tiny_voice(voices[v].name), &file));
        assert_int_equal(find(file, "flow.flows.6.enc.in_layers.3.weight")->shape[2], 5);
        assert_int_equal(find(file, "dec.ups.2.weight")->stride, voices[v].third_rate);
        assert_int_equal(find(file, voices[v].dilated)->dilation, voices[v].dilation);

        const weight_node *gather = weights_consumer(file, "Gather", "input");
        const weight_node *sub = weights_consumer(file, "Sub", "dp.flows.0.m");
        require(gather && sub);
        assert_int_equal(find(file, gather->inputs[0])->shape[1],
                         piper_stage(voices[v].name, "quiet", "x").columns);

        const weight_node *mul = weights_consumer(file, "Mul", sub->output);
        require(mul);
        const weight_node *power = weights_producer(file, "Exp", mul->inputs[1]);
        assert_int_equal(!power, voices[v].stores_exp);
        assert_int_equal(find(file, power ? power->inputs[0] : mul->inputs[1])->count, 2);
        weights_close(file);
    }
}

/* m is a linear map of x, so it shows whether C draws the weights that Python drew. */
static void the_weights_are_those_of_the_reference(void **state)
{
    (void)state;
    for (size_t v = 0; v < COUNT_OF(voices); v++) {
        const reference x = piper_stage(voices[v].name, "noisy", "x");
        const reference m = piper_stage(voices[v].name, "noisy", "m");
        weight_file *file;
        assert_ok(weights_open(tiny_voice(voices[v].name), &file));
        const weight *w = find(file, "enc_p.proj.weight"), *b = find(file, "enc_p.proj.bias");
        float matrix[1024], bias[64], got[1024];
        require(w->count <= COUNT_OF(matrix) && b->count <= COUNT_OF(bias));
        require(w->count == 2 * m.columns * x.columns && m.count <= COUNT_OF(got));
        assert_ok(weights_read(file, w, matrix));
        assert_ok(weights_read(file, b, bias));
        weights_close(file);

        for (size_t i = 0; i < m.count; i++) {
            const size_t t = i / m.columns, out = i % m.columns;
            got[i] = bias[out];
            for (size_t in = 0; in < x.columns; in++)
                got[i] += matrix[out * x.columns + in] * x.values[t * x.columns + in];
        }
        assert_true(snr_db(m.values, got, m.count) > 120);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_names_are_found),
        cmocka_unit_test(the_weights_are_those_of_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
