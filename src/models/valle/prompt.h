/* The rows that go into the transformer. They are segments, with a separator after each:
 *
 *   phonemes | language | level | prompt | output so far */
#ifndef UTTER_VALLE_PROMPT_H
#define UTTER_VALLE_PROMPT_H

#include "models/valle/network.h"

enum { VALLE_FRAME_BYTES = VALLE_LEVELS * sizeof(int32_t) };

typedef struct {
    const int32_t *codes; /* [count][VALLE_LEVELS] */
    int count;
} valle_frames;

static inline valle_frames valle_frames_of(const buffer *codes)
{
    return (valle_frames){ (const int32_t *)codes->data, (int)(codes->size / VALLE_FRAME_BYTES) };
}

/* Rows of TABLE_TASK. Speaking has no such row. */
enum { TASK_SPEAK = 0, TASK_REMOVE_NOISE = 2, TASK_REMOVE_SPEECH = 3 };

/* What the output depends on. */
typedef struct {
    const int32_t *symbols;
    int symbol_count, language;
    valle_frames prompt; /* may have none */
    int task;
} valle_context;

/* Each of these starts an empty branch. The prefix is all that comes before a level's output. */
utter_status valle_lay_prefix(branch *b, const valle_checkpoint *m, valle_context c, int level);

/* The prefix, and the output's levels below `level`; for level 0, its partly masked self. */
utter_status valle_lay_whole(branch *b, const valle_checkpoint *m, valle_context c, int level,
                             valle_frames output);

/* The prefix of a transcription. */
utter_status valle_lay_recording(branch *b, const valle_checkpoint *m, valle_frames recording,
                                 int language);

/* VALL-E was trained on prompts of 3 to 6 s, so a longer voice gives a stretch of that length. */
enum { VALLE_SHORTEST_PROMPT = 3 * VALLE_FRAME_RATE, VALLE_LONGEST_PROMPT = 6 * VALLE_FRAME_RATE };

/* Narrows a longer voice to the frames from its first speech to the last pause that fits, or else
 * the quietest place. `sound` gives its samples, `hop` for each frame. */
utter_status valle_cut_prompt(valle_frames *voice, flow *sound, int hop);

#endif
