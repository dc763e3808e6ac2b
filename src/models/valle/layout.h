/* The rows that go into the transformer. A sequence is segments with a separator after each:
 *
 *   phonemes | language | level | prompt | output so far
 *
 * A second sequence may follow, with no phonemes or prompt, for guidance to lead away from. */
#ifndef UTTER_VALLE_LAYOUT_H
#define UTTER_VALLE_LAYOUT_H

#include "models/valle/checkpoint.h"

typedef struct {
    const int32_t *codes; /* [count][VALLE_LEVELS] */
    int count;
} valle_frames;

/* Rows of TABLE_TASK. Speaking has no such row. */
enum { TASK_SPEAK = 0, TASK_REMOVE_NOISE = 2, TASK_REMOVE_SPEECH = 3 };

/* What the output depends on. */
typedef struct {
    const int32_t *symbols;
    int symbol_count, language;
    valle_frames prompt; /* may have none */
    int task;
} valle_context;

/* Starts zeroed, but for the first field. */
typedef struct {
    const valle_checkpoint *model;
    buffer x, positions; /* [rows][width] and [rows] */
    sequence sequences[2];
    int32_t next[2]; /* the position of each one's next row */
    int count;
    bool is_shifted; /* the last sequence's positions, by a task's row */
} valle_layout;

/* Starts a sequence, with all that comes before the output of a level. */
utter_status valle_lay_prefix(valle_layout *l, const valle_context *c, int level);

/* Starts the one sequence of a transcription, likewise. */
utter_status valle_lay_recording(valle_layout *l, valle_frames recording, int language);

/* Ends the last sequence with the levels below `level`; for level 0, with its partly masked self.
 */
utter_status valle_lay_output(valle_layout *l, valle_frames output, int level);

/* Adds a row to a sequence. Those after it must have none yet. */
utter_status valle_lay_token(valle_layout *l, int which, valle_table table, int32_t id);

/* Drops the rows, once they have run. The sequences go on from where they stand. */
void valle_layout_advance(valle_layout *l);

void valle_layout_free(valle_layout *l);

#endif
