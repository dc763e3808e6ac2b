/* The loop that every family speaks through: pieces are cut into phrases, which wait in a queue and
 * are rendered in order. Phrases that wait together share their steps. */
#ifndef UTTER_SPEECH_PHRASES_H
#define UTTER_SPEECH_PHRASES_H

#include "tasks/speech/verifier.h"

/* Phrases that have ended wait for those before them, while others take their places. */
enum { QUEUED_PHRASES = 2 * MOST_RUNNING_PHRASES - 1 };

/* Starts zeroed. */
typedef struct {
    const synthesis *steps;
    const speech_request *request;
    speech_state *state;
    verifier verifier;                      /* for the caller to set up first */
    speech_phrase *phrases[QUEUED_PHRASES]; /* oldest first */
    int count;
    bool is_in_piece; /* The latest piece has more to cut. */
    size_t reach;     /* of the last piece that was started */

    bool is_rendered; /* the oldest phrase */
    flow *sound;      /* of that phrase; NULL if it has none */
    size_t samples_read;

    bool forecasts; /* The caller sets this to have a piece's later phrases timed with its first. */
    size_t timed_samples; /* of the piece */
    bool is_timed;        /* all of the piece */
} phrase_queue;

/* The request must outlive the queue. Call phrases_free() in any case. */
utter_status phrases_init(phrase_queue *q, const synthesis *steps, const speech_model *model,
                          const speech_request *request);
void phrases_free(phrase_queue *q);

/* Starts a chain with the next piece's sound, which is read to its end before the next call. If no
 * piece is ready, piece->text is NULL and the chain stays empty. */
utter_status phrases_next_piece(phrase_queue *q, text_piece *piece, flow **chain);

/* In samples at the request's pace. All zeros for a family that streams. */
utter_stream_facts phrases_report(const phrase_queue *q);

#endif
