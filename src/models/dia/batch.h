/* A request's pieces, from their text to their codes. Several may share each pass over the weights,
 * and a piece's codes do not depend on which others do. */
#ifndef UTTER_DIA_BATCH_H
#define UTTER_DIA_BATCH_H

#include "models/dia/prompt.h"

/* The maker warns of scripts of under 5 s, and Dia speaks up to 20 bytes a second. */
enum { SHORTEST_SCRIPT = 100 };

enum { WITH_TEXT, WITHOUT_TEXT, GUIDANCE_ROWS };

typedef struct {
    buffer tokens; /* its own, without the prompt's */
    text_gap gap;
    size_t reach;           /* as in text_piece */
    bool auditions;         /* It may join the prompt, so the next must wait for it. */
    speaker_set drifting;   /* It is the first to repeat these speakers with no prompt for them. */
    bool ends_short_script; /* one too short for Dia to speak well with no voice */
    bool started;
    dia_take take;
    kv_cache *context;
    sequence sequences[GUIDANCE_ROWS]; /* while it runs */
} dia_piece;

/* Pieces that are over wait here for those before them. */
enum { DIA_QUEUE = 2 * DIA_MAX_BATCH };

typedef struct {
    const dia *model;
    const speech_request *request;
    int size; /* the most pieces in a step */
    int rows; /* for each of them: two, or one without guidance */
    dia_pass pass;
    dia_guide guide;
    float *logits;

    dia_script script;
    size_t tokens_taken; /* by the pieces so far */
    dia_prompt prompt;
    speaker_set met, drifted; /* in the pieces so far */
    sequence unguided_prompt; /* It depends on no text, so all pieces start from copies of it. */

    dia_piece queue[DIA_QUEUE];
    uint64_t first, end; /* the numbers of the pieces in it */
} dia_batch;

/* Starts zeroed. Call dia_batch_free() in any case. */
utter_status dia_batch_init(dia_batch *b, const dia *m, const speech_request *request);
void dia_batch_free(dia_batch *b);

/* The oldest piece, or NULL if the request's splitter must have more text first or has ended. */
utter_status dia_batch_front(dia_batch *b, const dia_piece **out);
void dia_batch_pop(dia_batch *b);

/* Makes one more row of the oldest piece, which must not be over, and of others beside it. */
utter_status dia_batch_step(dia_batch *b);

#endif
