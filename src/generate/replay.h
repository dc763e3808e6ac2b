/* The probe of a decoder, for nn/verdict.h. The decoder writes a few steps once, and each mix then
 * reads those steps in one pass, so that all mixes give logits for the same tokens. */
#ifndef UTTER_GENERATE_REPLAY_H
#define UTTER_GENERATE_REPLAY_H

#include "generate/decoder.h"
#include "nn/probe.h"

typedef struct {
    const decoder *decoder;
    const void *model; /* for the two functions */
    int head, steps;
    int channels; /* ids in a step, each with an equal share of the head's outputs */
    int choices;  /* the first logits of each share, among which its id is drawn */

    /* If not 0, branch 1 is unguided, and logits move from its own by this many times their
     * distance. */
    float guidance;

    /* Lays out the prompt of an empty branch, with at least one waiting row. */
    utter_status (*start)(const void *model, branch *b, int index);
    /* Adds the row for the ids of a step, which counts from 0. NULL if `start` lays out all rows.
     */
    utter_status (*add_step)(const void *model, branch *b, const int32_t *ids, int step);
} replay;

/* Appends the int32 ids of all steps but the last. `states`, which may be NULL, gets the state from
 * which each was drawn. */
utter_status replay_generate(const replay *r, buffer *ids, buffer *states);

/* Appends the logits of every step: [steps][channels][choices]. */
utter_status replay_logits(const replay *r, const buffer *ids, probe_output *out);

#endif
