/* The links that every codec's chain is made of: arrays, padding and graphs. */
#include <string.h>

#include "support/codec_run.h"

#include "backends/cpu/cpu.h"

static rows read_and_free(flow *chain, size_t read_size)
{
    rows all;
    assert_ok(read_flow(chain, read_size, &all));
    flow_free(chain);
    return all;
}

static flow *flow_of(rows x)
{
    flow *chain = NULL;
    assert_ok(flow_from_array(&chain, x.values, x.count, x.width));
    return chain;
}

static void check_padding(rows x, int multiple, const float *filler, size_t read_size)
{
    const size_t count = ROUND_UP(x.count, multiple), bytes = x.width * sizeof(float);
    float *want = memcpy(kept_rows(count, x.width), x.values, x.count * bytes);
    if (filler) memcpy(want + x.count * x.width, filler, (count - x.count) * bytes);

    flow *chain = flow_of(x);
    assert_ok(flow_pad(&chain, multiple, filler));
    require(rows_equal((rows){ { want }, count, x.width }, read_and_free(chain, read_size)));
}

static void arrays_and_padding_give_the_same_rows_however_they_are_read(void **state)
{
    (void)state;
    const rows filler = random_rows(2, 5, 3, 1);
    for (size_t count = 0; count <= 11; count++) {
        const rows x = random_rows(1, count, 3, 1);
        for (size_t read_size = 1; read_size <= 13; read_size++) {
            require(rows_equal(x, read_and_free(flow_of(x), read_size)));
            for (int multiple = 1; multiple <= 5; multiple++) {
                check_padding(x, multiple, NULL, read_size);
                check_padding(x, multiple, filler.values, read_size);
            }
        }
    }
}

/* Rows of ones, until it fails. */
typedef struct {
    flow flow;
    size_t given, fails_after;
    int *closes;
} probe;

static utter_status read_probe(flow *f, void *out, size_t wanted, size_t *count)
{
    probe *p = (probe *)f;
    p->given += *count = wanted;
    if (p->given > p->fails_after) return fail(UTTER_EIO, "the source broke; try again");
    for (size_t i = 0; i < wanted * f->width; i++)
        ((float *)out)[i] = 1;
    return UTTER_OK;
}

static void close_probe(flow *f)
{
    ++*((probe *)f)->closes;
}

static probe *add_probe(flow **chain, size_t fails_after, int *closes)
{
    probe *p = flow_append(chain, sizeof *p, (flow){ 2, NULL, read_probe, close_probe });
    require(p);
    p->fails_after = fails_after;
    p->closes = closes;
    return p;
}

/* Adds its one-row input to each row. */
static graph *adder;
static backend *cpu;
static const float ROW[] = { 10, 20 };

static void graphs_follow_each_other(void **state)
{
    (void)state;
    for (size_t count = 0; count < 5000; count = 3 * count + 1) {
        const rows x = random_rows(1, count, 2, 1);
        float *want = kept_rows(count, 2);
        for (size_t i = 0; i < 2 * count; i++)
            want[i] = x.values[i] + ROW[i % 2] + ROW[i % 2];
        flow *chain = flow_of(x);
        assert_ok(flow_through(&chain, adder, ROW, &(flow_setting){ cpu, NULL, true }));
        assert_ok(flow_through(&chain, adder, ROW, &(flow_setting){ cpu, NULL, false }));
        require(rows_equal((rows){ { want }, count, 2 }, read_and_free(chain, 7)));
    }
}

static void an_eager_graph_takes_little_more_than_it_gives(void **state)
{
    (void)state;
    flow *chain = NULL;
    int closes = 0;
    const probe *p = add_probe(&chain, SIZE_MAX, &closes);
    assert_ok(flow_through(&chain, adder, ROW, &(flow_setting){ cpu, NULL, true }));
    float row[2];
    for (size_t given = 1, count; given <= 100; given++) {
        assert_ok(chain->read(chain, row, 1, &count));
        require(count == 1 && row[1] == 21 && p->given <= 2 * given);
    }
    flow_free(chain);
    assert_int_equal(closes, 1);
}

static void failures_reach_the_reader(void **state)
{
    (void)state;
    atomic_bool cancel = false;
    const flow_setting how = { cpu, &cancel, false };
    flow *chain = NULL;
    int closes = 0;
    rows out;
    add_probe(&chain, 50000, &closes);
    assert_ok(flow_pad(&chain, 4, NULL));
    assert_ok(flow_through(&chain, adder, ROW, &how));
    assert_fails(read_flow(chain, 100, &out), UTTER_EIO, "the source broke");
    flow_free(chain);
    assert_int_equal(closes, 1);

    chain = flow_of(random_rows(1, 4, 2, 1));
    assert_ok(flow_through(&chain, adder, ROW, &how));
    cancel = true;
    assert_int_equal(read_flow(chain, 100, &out), UTTER_ECANCELLED);
    flow_free(chain);

    chain = flow_of(random_rows(1, 4, 3, 1));
    assert_fails(flow_through(&chain, adder, ROW, &how), UTTER_EFORMAT,
                 "takes 2 values at a time, and got 3");
    flow_free(chain);
}

int main(void)
{
    assert_ok(cpu_backend_open(2, &cpu));
    require(adder = graph_new());
    const tensor *x = op_input(adder, 2);
    graph_output(adder, op_add(adder, x, op_input_row(adder, 2)));

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_and_padding_give_the_same_rows_however_they_are_read),
        cmocka_unit_test(graphs_follow_each_other),
        cmocka_unit_test(an_eager_graph_takes_little_more_than_it_gives),
        cmocka_unit_test(failures_reach_the_reader),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    graph_free(adder);
    cpu->close(cpu);
    return failures;
}
