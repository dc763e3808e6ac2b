#include "generate/decoder.h"

#include <string.h>

utter_status decoder_load_body(decoder *d, net *n, const transformer_stack *stack)
{
    const bool has_blocks = n->keep_blocks && weights_is_gguf(n->file);
    TRY(transformer_check_memory(n->file, n->backend,
                                 transformer_bytes(stack, n->precision, has_blocks)));
    return transformer_load(&d->body, n, stack);
}

utter_status decoder_load_head(decoder *d, net *n, int head, matrix weights)
{
    TRY(net_begin(n, &d->heads[head]));
    net_mark_head(n);
    const tensor *x = op_input(n->graph, weights.inputs);
    graph_output(n->graph, nn_linear(n, weights, x, (conv_extras){ 0 }));
    return graph_status(n->graph);
}

void decoder_free(decoder *d)
{
    for (int head = 0; head < MOST_HEADS; head++)
        graph_free(d->heads[head]);
    transformer_free(&d->body);
}

/* ---- Input ----------------------------------------------------------------------------------- */

/* Reads a table's row into the spare room after the waiting rows. */
static utter_status read_spare_row(branch *b, const matrix *table, int32_t id, float **row)
{
    TRY(buffer_reserve(&b->x, table->inputs * sizeof(float)));
    *row = (float *)(b->x.data + b->x.size);
    return matrix_read_row(table, id, *row);
}

static utter_status count_row(branch *b)
{
    TRY(buffer_append(&b->positions, &b->position, sizeof b->position));
    b->position++;
    b->sequence.rows++;
    return UTTER_OK;
}

utter_status branch_add_row(branch *b, const float *row, int width)
{
    TRY(buffer_append(&b->x, row, width * sizeof *row));
    return count_row(b);
}

utter_status branch_add_token(branch *b, const matrix *table, int32_t id)
{
    float *row;
    TRY(read_spare_row(b, table, id, &row));
    buffer_set_size(&b->x, b->x.size + table->inputs * sizeof *row);
    return count_row(b);
}

utter_status branch_sum_token(branch *b, const matrix *table, int32_t id)
{
    float *row;
    TRY(read_spare_row(b, table, id, &row));
    float *last = row - table->inputs;
    for (int i = 0; i < table->inputs; i++)
        last[i] += row[i];
    return UTTER_OK;
}

/* A prompt's rows take megabytes, and a step's row reuses its room. */
void branch_drop_rows(branch *b)
{
    if (b->sequence.rows > 1) buffer_free(&b->x);
    buffer_set_size(&b->x, 0);
    buffer_set_size(&b->positions, 0);
    b->sequence.rows = 0;
}

utter_status branch_reserve(branch *b, const decoder *d, int positions)
{
    if (!b->sequence.cache) TRY(transformer_cache(&d->body, &b->sequence.cache));
    return d->body.backend->cache_reserve(d->body.backend, b->sequence.cache, positions);
}

utter_status branch_set_context(branch *b, const decoder *d, const float *x, int rows,
                                const atomic_bool *cancel)
{
    transformer_pass pass = { &d->body, .cancel = cancel };
    const utter_status status = transformer_context(&pass, x, rows, &b->context);
    transformer_pass_free(&pass);
    b->sequence.context = b->context;
    b->sequence.context_rows = rows;
    return status;
}

utter_status branch_fork(branch *b, const decoder *d, const branch *from)
{
    b->position = from->position;
    return transformer_fork(&d->body, &from->sequence, &b->sequence);
}

void branch_follow(branch *b, const branch *prefix)
{
    b->sequence.prefix = prefix->sequence.cache;
    b->sequence.prefix_rows = prefix->sequence.past;
    b->position = prefix->position;
}

void branch_free(branch *b, const decoder *d)
{
    backend *device = d->body.backend;
    if (b->sequence.cache) device->cache_free(device, b->sequence.cache);
    if (b->context) device->cache_free(device, b->context);
    buffer_free(&b->x);
    buffer_free(&b->positions);
    *b = (branch){ 0 };
}

/* ---- Passes ---------------------------------------------------------------------------------- */

void decoder_pass_free(decoder_pass *p)
{
    transformer_pass_free(&p->body);
    for (int head = 0; head < MOST_HEADS; head++) {
        runner_free(p->heads[head].alone);
        runner_free(p->heads[head].step);
        graph_free(p->heads[head].chain);
    }
    buffer_free(&p->sequences);
    buffer_free(&p->positions);
    buffer_free(&p->states);
    buffer_free(&p->logits);
    *p = (decoder_pass){ p->model, .cancel = p->cancel };
}

static utter_status prepare_body(decoder_pass *p)
{
    return p->body.body ? UTTER_OK : transformer_pass_init(&p->body, &p->model->body, NULL);
}

/* Replaces the rows of x by their states. */
static utter_status run_body(decoder_pass *p, sequence *sequences, int count, char *x,
                             const char *positions)
{
    TRY(prepare_body(p));
    runner_set_cancel(p->body.body, p->cancel);
    return transformer_run(&p->body, sequences, count, (float *)x, (const int32_t *)positions,
                           (float *)x);
}

utter_status decoder_prefill(decoder_pass *p, branch *b, int chunk, int left)
{
    const size_t row_bytes = p->model->body.shape.width * sizeof(float);
    sequence *s = &b->sequence;
    const int rows = s->rows;
    TRY(branch_reserve(b, p->model, s->past + rows));
    int done = 0;
    for (; rows - done > left; done += s->rows) {
        s->rows = MIN(chunk, rows - done);
        s->unread = s->rows - 1;
        TRY(run_body(p, s, 1, b->x.data + done * row_bytes,
                     b->positions.data + done * sizeof(int32_t)));
    }
    buffer_drop_first(&b->x, done * row_bytes);
    buffer_drop_first(&b->positions, done * sizeof(int32_t));
    s->rows = rows - done;
    if (s->rows == 0) buffer_free(&b->x);
    return UTTER_OK;
}

static utter_status gather_rows(decoder_pass *p, branch *const *branches, int count, int wanted)
{
    buffer_set_size(&p->sequences, 0);
    buffer_set_size(&p->positions, 0);
    buffer_set_size(&p->states, 0);
    for (int i = 0; i < count; i++) {
        const branch *b = branches[i];
        sequence s = b->sequence;
        s.unread = s.rows - wanted;
        TRY(buffer_append(&p->sequences, &s, sizeof s));
        TRY(buffer_append(&p->positions, b->positions.data, b->positions.size));
        TRY(buffer_append(&p->states, b->x.data, b->x.size));
    }
    return UTTER_OK;
}

static void keep_wanted_states(decoder_pass *p, branch *const *branches, int count, int wanted)
{
    const size_t bytes = (size_t)wanted * p->model->body.shape.width * sizeof(float);
    size_t end = 0;
    for (int i = 0; i < count; i++) {
        end += branches[i]->x.size;
        memmove(p->states.data + i * bytes, p->states.data + end - bytes, bytes);
    }
    buffer_set_size(&p->states, count * bytes);
}

static utter_status read_logits(decoder_pass *p, int head, runner *r, int output, int rows)
{
    const size_t bytes = (size_t)rows * decoder_outputs(p->model, head) * sizeof(float);
    buffer_set_size(&p->logits, 0);
    TRY(buffer_reserve(&p->logits, bytes));
    buffer_set_size(&p->logits, bytes);
    return runner_read(r, output, (float *)p->logits.data, rows, &(size_t){ 0 });
}

static utter_status run_head(decoder_pass *p, int head, int rows)
{
    const decoder *d = p->model;
    runner **r = &p->heads[head].alone;
    if (!*r) TRY(runner_new(d->heads[head], d->body.backend, NULL, r));
    runner_set_cancel(*r, p->cancel);
    TRY(runner_start(*r, &(source){ rows, .data = p->states.data }, false));
    return read_logits(p, head, *r, 0, rows);
}

/* Runs the body and the head as one graph, so that a device is waited for once. */
static utter_status run_step(decoder_pass *p, int head, int rows)
{
    const decoder *d = p->model;
    runner **r = &p->heads[head].step;
    if (!*r) {
        graph_free(p->heads[head].chain);
        TRY(graph_chain(d->body.body, d->heads[head], &p->heads[head].chain));
        TRY(runner_new(p->heads[head].chain, d->body.backend, NULL, r));
    }
    TRY(prepare_body(p));
    runner_set_cancel(*r, p->cancel);
    float *x = (float *)p->states.data;
    TRY(transformer_run_on(&p->body, *r, (sequence *)p->sequences.data, rows, x,
                           (const int32_t *)p->positions.data, x));
    return read_logits(p, head, *r, 1, rows);
}

utter_status decoder_run(decoder_pass *p, branch *const *branches, int count, int wanted, int head)
{
    TRY(gather_rows(p, branches, count, wanted));
    sequence *sequences = (sequence *)p->sequences.data;
    if (head != NO_HEAD && wanted == 1 && p->positions.size == count * sizeof(int32_t)) {
        TRY(run_step(p, head, count));
    } else {
        TRY(run_body(p, sequences, count, p->states.data, p->positions.data));
        keep_wanted_states(p, branches, count, wanted);
        if (head != NO_HEAD) TRY(run_head(p, head, count * wanted));
    }
    for (int i = 0; i < count; i++) {
        branches[i]->sequence.past = sequences[i].past;
        branch_drop_rows(branches[i]);
    }
    return UTTER_OK;
}
