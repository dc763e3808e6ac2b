#include "graph/track.h"

#include "base/work.h"

/* The first row of an input that an op reads once its own rows up to `done` exist. */
static int64_t first_read(const track *reader, int input, int64_t done)
{
    if (done >= reader->length) return ROWS_UNKNOWN;
    if (is_broadcast(reader->tensor, input)) return 0;
    const op_reach reach = reach_of(reader->tensor, input);
    return MAX(0, done / reach.up * reach.down - reach.left);
}

/* The first of its own rows that a recurrent op reads again, once its rows up to `done` exist. */
static int64_t first_recalled(const track *t, int64_t done)
{
    return t->tensor->reach.recurrent ? MAX(0, done - 1) : done;
}

void store_free(backend *b, row_store *s)
{
    b->release(b, s->data);
    if (b->is_metered) work_return_memory(s->capacity);
    *s = (row_store){ 0 };
}

/* Grows a store, keeping its first bytes. A little slack saves regrowing for each longer step. */
static utter_status store_reserve(backend *b, row_store *s, size_t bytes, size_t preserved,
                                  lifetime life)
{
    enum { MOST_SLACK = 4 << 20 };
    if (s->data && bytes <= s->capacity) return UTTER_OK;
    if (!preserved) store_free(b, s);
    row_store larger = { .capacity = bytes + MIN(bytes / 4, MOST_SLACK) };
    if (b->is_metered) TRY(work_take_memory(larger.capacity));
    if (!(larger.data = b->alloc(b, larger.capacity, life))) {
        store_free(b, &larger);
        return UTTER_ENOMEM;
    }
    if (preserved) b->copy(b, larger.data, s->data, preserved, COPY_WITHIN);
    store_free(b, s);
    *s = larger;
    return UTTER_OK;
}

utter_status store_set(backend *b, row_store *s, const void *rows, size_t bytes)
{
    TRY(store_reserve(b, s, bytes, 0, UNTIL_RELEASED));
    if (rows) b->copy(b, s->data, rows, bytes, COPY_IN);
    return UTTER_OK;
}

utter_status queue_make_room(runner *r, track *queue, int64_t end)
{
    if (queue->lent) return UTTER_OK;
    int64_t keep = queue->is_output ? queue->delivered : first_recalled(queue, queue->done);
    for (int i = queue->tensor->index + 1; i <= queue->last_reader; i++) {
        const track *reader = &r->tracks[i];
        for (int input = 0; reader->stage != NO_STAGE && input < OP_MAX_INPUTS; input++)
            if (input_track(r, reader->tensor, input) == queue)
                keep = MIN(keep, first_read(reader, input, reader->done));
    }
    const size_t kept = bytes_in(queue, queue->done - keep);
    if (kept && keep > queue->first)
        r->backend->copy(r->backend, queue->held.data,
                         queue->held.data + bytes_in(queue, keep - queue->first), kept,
                         COPY_WITHIN);
    queue->first = keep;

    /* A queue's tiles and its readers' tiles drift apart, until up to a tile is left over. Making
     * room for that at once saves regrowing minutes into a stream, which leaves the old stores in
     * the heap. */
    const bool is_input = queue->tensor->op == OP_INPUT;
    const bool drifts = queue->length == ROWS_UNKNOWN && !r->whole && !is_input;
    size_t bytes = bytes_in(queue, end - keep);
    if (drifts && bytes > queue->held.capacity) bytes += bytes_in(queue, queue->tile);
    return store_reserve(r->backend, &queue->held, bytes, kept,
                         is_input || queue->is_output ? NEAR_HOST : UNTIL_RELEASED);
}

static bool in_step(const track *t, int stage)
{
    return t->stage == stage && t->tensor->op != OP_INPUT;
}

static void find_rows_to_keep(runner *r, int stage)
{
    for (track *t = r->tracks; t < r->tracks + r->count; t++) {
        if (!in_step(t, stage)) continue;
        t->keep = first_recalled(t, t->goal);
        for (int input = 0; input < OP_MAX_INPUTS; input++) {
            track *from = input_track(r, t->tensor, input);
            if (from && !from->queued) from->keep = MIN(from->keep, first_read(t, input, t->goal));
        }
    }
}

/* First fit from the lowest address, which keeps returning to the memory that is already in
 * cache. */
size_t layout_blocks(block *blocks, int count)
{
    enum { NONE = -1 };
    size_t size = 0;
    int lowest = NONE;
    for (int i = 0; i < count; i++) {
        block *b = &blocks[i];
        b->offset = 0;
        int *link = &lowest;
        while (*link != NONE) {
            block *other = &blocks[*link];
            if (other->dies < b->born) {
                *link = other->above;
                continue;
            }
            if (b->offset + b->bytes <= other->offset) break;
            b->offset = other->offset + ROUND_UP(other->bytes, CACHE_LINE);
            link = &other->above;
        }
        b->above = *link;
        *link = i;
        size = MAX(size, b->offset + b->bytes);
    }
    return size;
}

/* Sets the window of each tensor of the stage, and makes room for the rows that it will carry
 * over. */
static utter_status place_tensors(runner *r, int stage)
{
    int count = 0;
    for (track *t = r->tracks; t < r->tracks + r->count; t++) {
        if (!in_step(t, stage)) continue;
        if (t->queued) {
            TRY(queue_make_room(r, t, t->goal));
            continue;
        }
        if (t->keep < t->goal)
            TRY(store_reserve(r->backend, &t->held, bytes_in(t, t->goal - t->keep),
                              bytes_in(t, t->done - t->first), UNTIL_RELEASED));
        r->blocks[count++] = (block){ .bytes = bytes_in(t, t->goal - t->first),
                                      .born = t->tensor->index,
                                      .dies = t->last_reader };
    }
    const lifetime life = r->lender ? UNTIL_RELEASED : FOR_ONE_RUN;
    TRY(store_reserve(r->backend, &r->arena, layout_blocks(r->blocks, count), 0, life));
    for (int i = 0; i < count; i++)
        r->tracks[r->blocks[i].born].window = r->arena.data + r->blocks[i].offset;
    return UTTER_OK;
}

static view view_of(const runner *r, const tensor *t, bool broadcast)
{
    const track *owner = &r->tracks[t->owner->index];
    float *rows = (float *)(owner->lent     ? owner->lent
                            : owner->queued ? owner->held.data
                                            : owner->window);
    return (view){ .data = rows ? rows + t->column : NULL,
                   .first = owner->first,
                   .length = owner->length,
                   .stride = broadcast ? 0 : (size_t)t->owner->channels };
}

/* A tensor's history is restored beside the op that makes it, and saved beside its last reader. */
static op_job job_for(const runner *r, const track *t)
{
    const tensor *op = t->tensor;
    op_job j = { op, t->done, (int)(t->goal - t->done), .out = view_of(r, op, false),
                 .sequences = r->sequences };
    if (!t->queued)
        j.restore = (transfer){ t->window, t->held.data, bytes_in(t, t->done - t->first) };

    for (int input = 0; input < OP_MAX_INPUTS; input++) {
        const track *from = input_track(r, op, input);
        if (!from) continue;
        j.in[input] = view_of(r, op->in[input], is_broadcast(op, input));
        if (!from->queued && from->last_reader == op->index)
            j.save[input] = (transfer){ from->held.data,
                                        from->window + bytes_in(from, from->keep - from->first),
                                        bytes_in(from, from->goal - from->keep) };
    }
    return j;
}

utter_status step_run(runner *r, int stage)
{
    TRY(work_yield());
    find_rows_to_keep(r, stage);
    TRY(place_tensors(r, stage));

    int count = 0;
    for (const track *t = r->tracks; t < r->tracks + r->count; t++)
        if (in_step(t, stage)) r->jobs[count++] = job_for(r, t);
    TRY(r->lender ? r->lender->run(r->lender, r->jobs, count, r->cancel)
                  : r->backend->run(r->backend, r->jobs, count, r->cancel));

    for (track *t = r->tracks; t < r->tracks + r->count; t++) {
        if (!in_step(t, stage)) continue;
        t->done = t->goal;
        if (!t->queued) t->first = t->keep;
    }
    return UTTER_OK;
}
