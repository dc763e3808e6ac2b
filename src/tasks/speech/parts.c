#include "tasks/speech/parts.h"

#include <stdlib.h>

utter_status parts_init(part_queue *q, const synthesis *steps, const speech_model *model,
                        const speech_request *request)
{
    q->steps = steps;
    q->request = request;
    if (!(q->state = calloc(1, steps->state_size))) return fail_memory();
    return steps->begin(q->state, model, request);
}

static void drop_oldest(part_queue *q)
{
    flow_free(q->sound);
    q->sound = NULL;
    q->is_rendered = false;
    q->samples_read = 0;
    if (q->steps->free_part) q->steps->free_part(q->parts[0]);
    free(q->parts[0]);
    q->count--;
    for (int i = 0; i < q->count; i++)
        q->parts[i] = q->parts[i + 1];
}

void parts_free(part_queue *q)
{
    while (q->count)
        drop_oldest(q);
    if (q->state) q->steps->end(q->state);
    free(q->state);
}

static bool has_room(const part_queue *q)
{
    return q->count == 0 || (q->count < QUEUED_PARTS && q->parts[q->count - 1]->looks_ahead);
}

static utter_status fill_queue(part_queue *q)
{
    while (has_room(q)) {
        text_piece piece = { 0 };
        if (!q->is_in_piece) {
            TRY(q->steps->say(q->state, &piece));
            if (!piece.text) break;
        }
        speech_part *part = q->parts[q->count] = calloc(1, q->steps->part_size);
        if (!part) return fail_memory();
        q->count++;
        part->gap = piece.gap;
        part->reach = piece.reach ? piece.reach : splitter_reach(q->request->text);
        TRY(q->steps->cut(q->state, part));
        q->is_in_piece = !part->is_last;
    }
    return UTTER_OK;
}

/* Fewer than `wanted` only at the part's end. */
static utter_status read_oldest(part_queue *q, float *samples, size_t wanted, size_t *count)
{
    *count = 0;
    if (!q->is_rendered) {
        TRY(fill_queue(q));
        TRY(q->steps->render(q->state, q->parts[0], &q->sound));
        q->is_rendered = true;
    }
    if (q->sound) TRY(q->sound->read(q->sound, samples, wanted, count));
    q->samples_read += *count;
    return check_finite(samples, *count);
}

typedef struct {
    flow flow;
    part_queue *queue;
    bool has_ended;
} piece_sound;

static utter_status read_piece(flow *f, void *samples, size_t wanted, size_t *count)
{
    piece_sound *piece = (piece_sound *)f;
    part_queue *q = piece->queue;
    for (*count = 0; *count < wanted && !piece->has_ended;) {
        size_t more;
        TRY(read_oldest(q, (float *)samples + *count, wanted - *count, &more));
        *count += more;
        if (*count == wanted) break;
        if (q->steps->finish) TRY(q->steps->finish(q->state, q->parts[0]));
        piece->has_ended = q->parts[0]->is_last;
        drop_oldest(q);
    }
    return UTTER_OK;
}

utter_status parts_next_piece(part_queue *q, text_piece *piece, flow **chain)
{
    *piece = (text_piece){ 0 };
    TRY(fill_queue(q));
    const speech_request *r = q->request;
    if (q->count == 0 || (r->patient && has_room(q) && !splitter_has_ended(r->text)))
        return UTTER_OK;

    *piece = (text_piece){ "", q->parts[0]->gap, q->parts[0]->reach };
    piece_sound *sound = flow_append(chain, sizeof *sound, (flow){ 1, .read = read_piece });
    if (!sound) return fail_memory();
    sound->queue = q;
    return UTTER_OK;
}

utter_stream_facts parts_report(const part_queue *q)
{
    if (!q->steps->report) return (utter_stream_facts){ 0 };
    const speech_part *next = q->count > q->is_rendered ? q->parts[q->is_rendered] : NULL;
    utter_stream_facts facts = q->steps->report(q->state, next);
    if (q->is_rendered) facts.ready = q->parts[0]->samples - q->samples_read;
    return facts;
}
