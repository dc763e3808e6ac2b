/* Requests that share a CPU back end. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/support.h"

#include "backends/cpu/cpu.h"
#include "graph/runner.h"

enum { WIDTH = 1024 };

typedef struct {
    backend *backend;
    int rows, sums;
    atomic_bool cancel;
    utter_status status;
} request;

/* With two outputs, a graph runs in one step. */
static void *run_one_step(void *argument)
{
    request *r = argument;
    graph *g = graph_new();
    const tensor *first = op_input(g, WIDTH), *x = first;
    for (int i = 0; i < r->sums; i++)
        x = op_add(g, x, first);
    graph_output(g, x);
    graph_output(g, op_add(g, x, x));
    float *zeros = calloc((size_t)r->rows * WIDTH, sizeof *zeros), row[WIDTH];
    r->status = run_once(g, r->backend, &r->cancel, &(source){ r->rows, .data = zeros }, row, 1);
    free(zeros);
    graph_free(g);
    return NULL;
}

/* The long one would take seconds, and is still there to be cancelled when the other is done. */
static void a_long_step_lets_a_short_one_in(void **state)
{
    (void)state;
    backend *b;
    assert_ok(cpu_backend_open(1, &b));
    request slow = { b, .rows = 4096, .sums = 3000 }, quick = { b, .rows = 1, .sums = 1 };
    pthread_t other;
    require(pthread_create(&other, NULL, run_one_step, &slow) == 0);
    usleep(300000);
    run_one_step(&quick);
    slow.cancel = true;
    pthread_join(other, NULL);
    b->close(b);
    assert_int_equal(quick.status, UTTER_OK);
    assert_int_equal(slow.status, UTTER_ECANCELLED);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_long_step_lets_a_short_one_in) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
