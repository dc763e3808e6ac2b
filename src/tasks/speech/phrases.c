#include "tasks/speech/phrases.h"

#include <stdlib.h>
#include <string.h>

utter_status phrases_init(phrase_queue *q, const synthesis *steps, const speech_model *model,
                          const speech_request *request)
{
    q->steps = steps;
    q->request = request;
    if (!(q->state = calloc(1, steps->state_size))) return fail_memory();
    return steps->begin(q->state, model, request);
}

static void drop_oldest(phrase_queue *q)
{
    flow_free(q->sound);
    q->sound = NULL;
    q->is_rendered = false;
    q->samples_read = 0;
    if (q->steps->free_phrase) q->steps->free_phrase(q->phrases[0]);
    free(q->phrases[0]->text);
    free(q->phrases[0]);
    q->count--;
    for (int i = 0; i < q->count; i++)
        q->phrases[i] = q->phrases[i + 1];
    q->phrases[q->count] = NULL;
}

void phrases_free(phrase_queue *q)
{
    while (q->count)
        drop_oldest(q);
    if (q->state) q->steps->end(q->state);
    free(q->state);
    verifier_free(&q->verifier);
}

static bool has_room(const phrase_queue *q)
{
    return q->count == 0 || (q->count < QUEUED_PHRASES && q->phrases[q->count - 1]->looks_ahead);
}

static utter_status fill_queue(phrase_queue *q)
{
    while (has_room(q)) {
        text_piece piece = { 0 };
        if (!q->is_in_piece) {
            TRY(q->steps->say(q->state, &piece));
            if (!piece.text) break;
        }
        speech_phrase *phrase = q->phrases[q->count] = calloc(1, q->steps->phrase_size);
        if (!phrase) return fail_memory();
        q->count++;
        phrase->gap = piece.gap;
        phrase->reach = piece.reach ? piece.reach : splitter_reach(q->request->text);
        if (piece.text && q->request->is_verified && !(phrase->text = strdup(piece.text)))
            return fail_memory();
        TRY(q->steps->cut(q->state, phrase));
        q->is_in_piece = !phrase->is_last;
    }
    return UTTER_OK;
}

static utter_status time_phrases(phrase_queue *q)
{
    if (!q->request->marks || !q->steps->time) return UTTER_OK;
    for (int i = 0; i < (q->forecasts ? q->count : 1) && !q->is_timed; i++) {
        speech_phrase *phrase = q->phrases[i];
        if (phrase->is_timed) continue;
        TRY(q->steps->time(q->state, phrase, i == 0));
        phrase->is_timed = true;
        q->timed_samples += phrase->samples;
        q->is_timed = phrase->is_last;
    }
    return UTTER_OK;
}

/* Fewer than `wanted` only at the phrase's end. */
static utter_status read_oldest(phrase_queue *q, float *samples, size_t wanted, size_t *count)
{
    *count = 0;
    if (!q->is_rendered) {
        TRY(fill_queue(q));
        TRY(q->request->is_verified ? verifier_render(&q->verifier, q->steps, q->state, q->request,
                                                      q->phrases[0], &q->sound)
                                    : q->steps->render(q->state, q->phrases[0], &q->sound));
        q->is_rendered = true;
        TRY(time_phrases(q));
    }
    if (q->sound) TRY(q->sound->read(q->sound, samples, wanted, count));
    q->samples_read += *count;
    return check_finite(samples, *count);
}

typedef struct {
    flow flow;
    phrase_queue *queue;
    bool has_ended;
} piece_sound;

static utter_status read_piece(flow *f, void *samples, size_t wanted, size_t *count)
{
    piece_sound *piece = (piece_sound *)f;
    phrase_queue *q = piece->queue;
    for (*count = 0; *count < wanted && !piece->has_ended;) {
        size_t more;
        TRY(read_oldest(q, (float *)samples + *count, wanted - *count, &more));
        *count += more;
        if (*count == wanted) break;
        if (q->steps->finish) TRY(q->steps->finish(q->state, q->phrases[0]));
        piece->has_ended = q->phrases[0]->is_last;
        drop_oldest(q);
    }
    return UTTER_OK;
}

utter_status phrases_next_piece(phrase_queue *q, text_piece *piece, flow **chain)
{
    *piece = (text_piece){ 0 };
    TRY(fill_queue(q));
    const speech_request *r = q->request;
    if (q->count == 0 || (r->patient && has_room(q) && splitter_may_wait(r->text, q->reach)))
        return UTTER_OK;

    q->reach = q->phrases[0]->reach;
    *piece = (text_piece){ "", q->phrases[0]->gap, q->phrases[0]->reach };
    piece_sound *sound = flow_append(chain, sizeof *sound, (flow){ 1, .read = read_piece });
    if (!sound) return fail_memory();
    sound->queue = q;
    q->timed_samples = 0;
    q->is_timed = false;
    return UTTER_OK;
}

utter_stream_facts phrases_report(const phrase_queue *q)
{
    if (!q->steps->report) return (utter_stream_facts){ 0 };
    const speech_phrase *next = q->count > q->is_rendered ? q->phrases[q->is_rendered] : NULL;
    utter_stream_facts facts = q->steps->report(q->state, next);
    if (q->is_rendered) facts.ready = q->phrases[0]->samples - q->samples_read;
    return facts;
}
