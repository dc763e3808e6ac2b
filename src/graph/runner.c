#include "graph/runner.h"

#include <stdlib.h>

#include "graph/track.h"

/* ---- Dividing the graph into stages ---------------------------------------------------------- */

static bool runs_whole(const graph *g)
{
    const tensor_list all = graph_tensors(g);
    for (int i = 0; i < all.count; i++)
        if (all.items[i]->reach.whole) return true;
    return graph_outputs(g).count > 1;
}

static void make_root(const runner *r, track *t)
{
    t->queued = true;
    t->stage = r->whole && t->tensor->op != OP_INPUT ? r->count - 1 : t->tensor->index;
}

/* A tensor joins its readers' stage, unless the readers are in several stages or one of them
 * changes the rate. */
static void join_reader(const runner *r, track *from, const track *reader, int input)
{
    const op_reach reach = reach_of(reader->tensor, input);
    const bool same_rate = reach.up == reach.down && !is_broadcast(reader->tensor, input);
    const bool same_stage = from->stage == NO_STAGE || from->stage == reader->stage;
    from->last_reader = MAX(from->last_reader, reader->tensor->index);
    if (from->tensor->op == OP_INPUT || !(r->whole || (same_rate && same_stage)))
        make_root(r, from);
    else if (!from->queued)
        from->stage = reader->stage;
}

static void assign_stages(runner *r)
{
    for (int i = 0; i < r->outputs.count; i++) {
        track *output = &r->tracks[r->outputs.items[i]->index];
        output->is_output = true;
        make_root(r, output);
    }
    for (int i = r->count - 1; i >= 0; i--) {
        const track *t = &r->tracks[i];
        if (t->stage == NO_STAGE) continue;
        for (int input = 0; input < OP_MAX_INPUTS; input++) {
            track *from = input_track(r, t->tensor, input);
            if (from) join_reader(r, from, t, input);
        }
        track *root = &r->tracks[t->stage];
        const int tile = r->backend->tile_rows(r->backend, t->tensor->channels);
        root->tile = root->tile ? MIN(root->tile, tile) : tile;
    }
}

utter_status runner_new(const graph *g, backend *b, const atomic_bool *cancel, runner **out)
{
    *out = NULL;
    TRY(graph_status(g));
    const tensor_list all = graph_tensors(g);
    runner *r = malloc(sizeof *r);
    if (!r) return fail_memory();
    *r = (runner){ .backend = b,
                   .cancel = cancel,
                   .outputs = graph_outputs(g),
                   .whole = runs_whole(g),
                   .tracks = calloc(all.count, sizeof(track)),
                   .blocks = calloc(all.count, sizeof(block)),
                   .jobs = calloc(all.count, sizeof(op_job)) };
    if (!r->tracks || !r->blocks || !r->jobs) {
        runner_free(r);
        return fail_memory();
    }
    for (; r->count < all.count; r->count++)
        r->tracks[r->count] = (track){ .tensor = all.items[r->count], .stage = NO_STAGE };
    for (int i = 0; !r->lender && i < all.count; i++)
        r->lender = lender_of(all.items[i]);
    assign_stages(r);
    *out = r;
    return UTTER_OK;
}

void runner_set_cancel(runner *r, const atomic_bool *cancel)
{
    r->cancel = cancel;
}

void runner_limit_tiles(runner *r, int rows)
{
    for (track *t = r->tracks; t < r->tracks + r->count; t++)
        t->tile = MIN(t->tile, rows);
}

void runner_trim(runner *r, size_t kept)
{
    for (int i = 0; i < r->count; i++)
        if (r->tracks[i].held.capacity >= kept) store_free(r->backend, &r->tracks[i].held);
    if (r->arena.capacity >= kept) store_free(r->backend, &r->arena);
}

void runner_free(runner *r)
{
    if (!r) return;
    runner_trim(r, 0);
    buffer_free(&r->staging);
    free(r->tracks);
    free(r->blocks);
    free(r->jobs);
    free(r);
}

/* ---- Lengths --------------------------------------------------------------------------------- */

static int64_t length_from(const runner *r, const tensor *t, int input)
{
    const track *from = input_track(r, t, input);
    if (!from || from->length == ROWS_UNKNOWN || is_broadcast(t, input)) return ROWS_UNKNOWN;
    const op_reach reach = reach_of(t, input);
    return MAX(0, from->length + reach.slack) / reach.down * reach.up;
}

static utter_status spread_lengths(runner *r)
{
    for (track *t = r->tracks; t < r->tracks + r->count; t++) {
        if (t->stage == NO_STAGE || t->tensor->op == OP_INPUT) continue;
        t->length = ROWS_UNKNOWN;
        for (int input = 0; input < OP_MAX_INPUTS; input++) {
            const int64_t length = length_from(r, t->tensor, input);
            if (length == ROWS_UNKNOWN) continue;
            if (t->length != ROWS_UNKNOWN && t->length != length)
                return fail(UTTER_EFORMAT,
                            "the model joins branches of unequal length (op %d); check that its "
                            "files are of a supported model",
                            t->tensor->index);
            t->length = length;
        }
    }
    return UTTER_OK;
}

utter_status runner_start(runner *r, const source *inputs, bool eager)
{
    r->eager = eager;
    r->sequences = (sequence_list){ 0 };
    for (track *t = r->tracks; t < r->tracks + r->count; t++) {
        t->first = t->done = t->delivered = 0;
        t->lent = NULL;
        if (t->tensor->op != OP_INPUT) continue;
        t->source = *inputs++;
        t->length = t->source.rows;
        if (!t->source.resident) continue;
        t->lent = (char *)t->source.data;
        t->done = t->length;
    }
    return spread_lengths(r);
}

void runner_set_sequences(runner *r, sequence_list sequences)
{
    r->sequences = sequences;
}

/* ---- Making rows on demand ------------------------------------------------------------------- */

static utter_status fill(runner *r, track *queue, int64_t end);

/* Reads no more rows than are needed, since a source may be a model that is still generating. */
static utter_status step_input(runner *r, track *t, int64_t end)
{
    const source *s = &t->source;
    const int asked = (int)MIN(end - t->done, t->tile);
    int count = asked;
    if (!s->data) {
        TRY(buffer_reserve(&r->staging, bytes_in(t, count)));
        TRY(s->read(s->user, t->done, &count, (float *)r->staging.data));
    }
    const char *rows = s->data ? (const char *)s->data + bytes_in(t, t->done) : r->staging.data;
    TRY(queue_make_room(r, t, t->done + count));
    r->backend->copy(r->backend, t->held.data + bytes_in(t, t->done - t->first), rows,
                     bytes_in(t, count), COPY_IN);
    t->done += count;
    if (count == asked) return UTTER_OK;
    t->length = t->done;
    return spread_lengths(r);
}

static utter_status step_whole(runner *r)
{
    for (track *t = r->tracks; t < r->tracks + r->count; t++)
        if (t->queued && t->tensor->op == OP_INPUT) TRY(fill(r, t, ROWS_UNKNOWN));
    for (track *t = r->tracks; t < r->tracks + r->count; t++)
        t->goal = t->length;
    return step_run(r, r->count - 1);
}

/* Where a root's next step ends, when its rows up to `end` are needed. */
static int64_t step_goal(const runner *r, const track *root, int64_t end)
{
    int64_t rows = root->tile;
    if (r->eager) rows = MIN(rows, MAX(end - root->done, root->done)); /* doubling */
    const int64_t left = root->length - root->done;
    return left < rows + rows / 2 ? root->length : root->done + rows; /* No short last step. */
}

/* Passes an op's goal back to its inputs, and has other stages make the rows that it needs. */
static utter_status demand_inputs(runner *r, track *t)
{
    t->goal = MIN(ROUND_UP(t->goal, t->tensor->reach.up), t->length);
    for (int input = 0; input < OP_MAX_INPUTS && t->goal > t->done; input++) {
        track *from = input_track(r, t->tensor, input);
        if (!from) continue;
        const op_reach reach = reach_of(t->tensor, input);
        const int64_t last = (t->goal - 1) / reach.up * reach.down + reach.right;
        const int64_t end = (reach.mirrored ? MAX(last, reach.left) : last) + 1;
        if (from->queued)
            TRY(fill(r, from, end));
        else
            from->goal = MAX(from->goal, end);
    }
    return UTTER_OK;
}

static utter_status step_stage(runner *r, track *root, int64_t end)
{
    const int stage = root->stage;
    for (track *t = r->tracks; t < root; t++)
        if (t->stage == stage) t->goal = t->done;
    root->goal = step_goal(r, root, end);
    for (int i = stage; i >= 0; i--)
        if (r->tracks[i].stage == stage) TRY(demand_inputs(r, &r->tracks[i]));
    for (track *t = r->tracks; t <= root; t++) /* An input may have ended meanwhile. */
        if (t->stage == stage) t->goal = MIN(t->goal, t->length);
    return step_run(r, stage);
}

/* Makes a queue's rows up to `end`, or to its length. Recurses once for each stage before it. */
static utter_status fill(runner *r, track *queue, int64_t end)
{
    while (queue->done < MIN(end, queue->length)) {
        if (queue->tensor->op == OP_INPUT)
            TRY(step_input(r, queue, MIN(end, queue->length)));
        else
            TRY(r->whole ? step_whole(r) : step_stage(r, queue, end));
    }
    return UTTER_OK;
}

utter_status runner_read(runner *r, int output, float *rows, size_t wanted, size_t *count)
{
    track *t = &r->tracks[r->outputs.items[output]->index];
    const int64_t end = t->delivered + (int64_t)MIN(wanted, ROWS_UNKNOWN);
    *count = 0;
    while (t->delivered < MIN(end, t->length)) {
        if (t->delivered == t->done) TRY(fill(r, t, MIN(end, t->done + MAX(1, t->tile / 2))));
        const int64_t ready = MIN(end, t->done) - t->delivered;
        if (ready == 0) break;
        r->backend->copy(r->backend, rows + *count * t->tensor->channels,
                         t->held.data + bytes_in(t, t->delivered - t->first), bytes_in(t, ready),
                         COPY_OUT);
        t->delivered += ready;
        *count += (size_t)ready;
    }
    return UTTER_OK;
}

utter_status runner_write(runner *r, void *resident)
{
    track *t = &r->tracks[r->outputs.items[0]->index];
    t->lent = resident;
    return fill(r, t, ROWS_UNKNOWN);
}

utter_status run_once(const graph *g, backend *b, const atomic_bool *cancel, const source *inputs,
                      float *rows, size_t count)
{
    runner *r = NULL;
    utter_status status = runner_new(g, b, cancel, &r);
    if (status == UTTER_OK) status = runner_start(r, inputs, false);
    if (status == UTTER_OK) status = runner_read(r, 0, rows, count, &count);
    runner_free(r);
    return status;
}

/* ---- A graph as a flow ----------------------------------------------------------------------- */

typedef struct {
    flow flow;
    runner *runner;
} graph_flow;

static utter_status read_flow_input(void *user, int64_t first, int *count, float *rows)
{
    (void)first;
    flow *input = user;
    size_t got;
    TRY(input->read(input, rows, *count, &got));
    *count = (int)got;
    return UTTER_OK;
}

static utter_status read_flow_output(flow *f, void *rows, size_t wanted, size_t *count)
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

    const source inputs[] = { { ROWS_UNKNOWN, .read = read_flow_input, .user = *chain },
                              { 1, .data = row } };
    const int width = graph_outputs(g).items[0]->channels;
    graph_flow *f =
        flow_append(chain, sizeof *f, (flow){ width, NULL, read_flow_output, close_runner });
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
