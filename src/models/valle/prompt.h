/* VALL-E was trained on prompts of 3 to 6 s, so a longer voice gives a part of that length. */
#ifndef UTTER_VALLE_PROMPT_H
#define UTTER_VALLE_PROMPT_H

#include "base/flow.h"
#include "models/valle/layout.h"

enum { VALLE_SHORTEST_PROMPT = 3 * VALLE_FRAME_RATE, VALLE_LONGEST_PROMPT = 6 * VALLE_FRAME_RATE };

/* Narrows a longer voice to the frames from its first speech to the last pause that fits, or else
 * the quietest place. `sound` gives its samples, `hop` for each frame. */
utter_status valle_cut_prompt(valle_frames *voice, flow *sound, int hop);

#endif
