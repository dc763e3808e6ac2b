/* One run of the decoder: frames of codes, which it sees as rows in which each channel is delayed.
 *
 * Channel c of row r holds frame r - 1 - delays[c]: BOS before the first frame, EOS just after the
 * last, and then PAD. Row r is at position r, and its logits give row r + 1. */
#ifndef UTTER_DIA_TAKE_H
#define UTTER_DIA_TAKE_H

#include "models/dia/guidance.h"

typedef struct {
    const dia_config *config;
    uint64_t seed, number; /* which key its random numbers */
    int prompt;            /* frames that are given */
    int most_rows;
    int32_t *frames; /* [most_rows][channels], the prompt's first */
    int row;         /* the last that is known */
    int end;         /* the number of frames, once the first channel has ended */
    bool capped;     /* It ended for lack of rows. */
} dia_take;

/* The fewest rows that give a frame. */
static inline int dia_fewest_rows(const dia_config *c, int prompt)
{
    return prompt + c->longest_delay + 2;
}

/* The fields up to `most_rows` must be set. The caller frees t->frames in any case. */
utter_status dia_take_start(dia_take *t, const int32_t *prompt);

void dia_take_row(const dia_take *t, int row, int32_t *ids);

/* Draws the next row from the logits of the last: [channels][vocabulary]. */
utter_status dia_take_advance(dia_take *t, dia_guide *guide, const float *with,
                              const float *without);

/* How many frames, with the prompt's, have all their channels. */
int dia_take_whole_frames(const dia_take *t);

static inline bool dia_take_is_over(const dia_take *t)
{
    return dia_take_whole_frames(t) == t->end;
}

#endif
