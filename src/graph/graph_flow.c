#include "graph/graph_flow.h"

typedef struct {
    flow flow;
    runner *runner;
} graph_flow;

static utter_status read_input(void *user, int64_t first, int *count, float *rows)
{
    (void)first;
    flow *input = user;
    size_t got;
    TRY(input->read(input, rows, *count, &got));
    *count = (int)got;
    return UTTER_OK;
}

static utter_status read_output(flow *f, void *rows, size_t wanted, size_t *count)
{
    return runner_read(((graph_flow *)f)->runner, 0, rows, wanted, count);
}

static void close_runner(flow *f)
{
    runner_free(((graph_flow *)f)->runner);
}

utter_status flow_through(flow **chain, const graph *g, const void *row, const flow_setting *how)
{
    TRY(graph_status(g));
    const int needed = graph_tensors(g).items[0]->channels;
    if ((*chain)->width != needed)
        return fail(UTTER_EFORMAT,
                    "the model takes %d values at a time, and got %d; check that its files, and "
                    "the input, belong together",
                    needed, (*chain)->width);

    const source inputs[] = { { ROWS_UNKNOWN, .read = read_input, .user = *chain },
                              { 1, .data = row } };
    const int width = graph_outputs(g).items[0]->channels;
    graph_flow *f = flow_append(chain, sizeof *f, (flow){ width, NULL, read_output, close_runner });
    if (!f) return fail_memory();
    TRY(runner_new(g, how->backend, how->cancel, &f->runner));
    return runner_start(f->runner, inputs, how->eager);
}

utter_status flow_through_tiles(flow **chain, const graph *g, int rows, const flow_setting *how)
{
    TRY(flow_through(chain, g, NULL, how));
    runner_limit_tiles(((graph_flow *)*chain)->runner, rows);
    return UTTER_OK;
}
