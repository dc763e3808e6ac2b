/* The loop that every family speaks through: pieces are cut into parts, which wait in a queue and
 * are rendered in order. Parts that wait together share their steps. */
#ifndef UTTER_SPEECH_PARTS_H
#define UTTER_SPEECH_PARTS_H

#include "family/family.h"

/* Parts that have ended wait for those before them, while others take their places. */
enum { QUEUED_PARTS = 2 * MOST_RUNNING_PARTS - 1 };

/* Starts zeroed. */
typedef struct {
    const synthesis *steps;
    const speech_request *request;
    speech_state *state;
    speech_part *parts[QUEUED_PARTS]; /* oldest first */
    int count;
    bool is_in_piece; /* The latest piece has more to cut. */

    bool is_rendered; /* the oldest part */
    flow *sound;      /* of that part; NULL if it has none */
    size_t samples_read;
} part_queue;

/* The request must outlive the queue. Call parts_free() in any case. */
utter_status parts_init(part_queue *q, const synthesis *steps, const speech_model *model,
                        const speech_request *request);
void parts_free(part_queue *q);

/* Starts a chain with the next piece's sound, which is read to its end before the next call. If no
 * piece is ready, piece->text is NULL and the chain stays empty. */
utter_status parts_next_piece(part_queue *q, text_piece *piece, flow **chain);

/* In samples at the request's pace. All zeros for a family that streams. */
utter_stream_facts parts_report(const part_queue *q);

#endif
