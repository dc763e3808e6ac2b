/* From the decoder's logits to frames of codes, which it sees as rows with each channel delayed.
 *
 * Channel c of row r holds frame r - 1 - delays[c]: BOS before the first frame, EOS just after the
 * last, and then PAD. Row r is at position r, and its logits give row r + 1. */
#ifndef UTTER_DIA_SAMPLING_H
#define UTTER_DIA_SAMPLING_H

#include "generate/sampler.h"
#include "models/dia/network.h"

/* ---- Guidance -------------------------------------------------------------------------------- */

/* Turns one channel's logits, with the text and without it, into the distribution of its next id.
 */
typedef struct {
    const dia_config *config;
    float scale; /* At 0 the logits without the text are not needed. */
    sampler_settings settings;
    sampler *sampler;
    float *guided, *logits; /* [vocabulary] */
} dia_guide;

/* The repetition penalty applies to runs of one code. Call dia_guide_free() in any case. */
utter_status dia_guide_init(dia_guide *g, const dia_config *config, float scale,
                            sampler_settings settings);
void dia_guide_free(dia_guide *g);

/* A channel's last code, and how many times in a row it has come. */
typedef struct {
    int32_t code;
    int length;
} code_run;

/* The result is valid until the next call. */
utter_status dia_guide_filter(dia_guide *g, int channel, const float *with, const float *without,
                              code_run run, distribution *out);

/* ---- Frames ---------------------------------------------------------------------------------- */

enum { WITH_TEXT, WITHOUT_TEXT }; /* the branches */

/* One run of the decoder. Its output is each new frame, once that has all its channels. */
typedef struct {
    generation generation; /* first, so that the pointers convert */
    const dia_network *network;
    uint64_t seed, number; /* the keys of its random numbers */
    int prompt;            /* frames that are given */
    int most_rows;
    dia_guide guide;
    int32_t *frames; /* [most_rows][channels], the prompt's first */
    int row;         /* the last that is known */
    int end;         /* the number of frames, once the first channel has ended */
    bool capped;     /* It ended for lack of rows. */
} dia_generation;

/* The fewest rows that give a frame. */
static inline int dia_fewest_rows(const dia_config *c, int prompt)
{
    return prompt + c->longest_delay + 2;
}

/* Copies the prompt's frames. The fields up to `guide` must be set. */
utter_status dia_generation_start(dia_generation *d, const int32_t *prompt);
void dia_generation_free(dia_generation *d);

/* Adds the known rows that a branch has not had, up to `end`. */
utter_status dia_add_rows(const dia_generation *d, branch *b, int end);

/* The generation's advance(). */
utter_status dia_advance(generation *g, const float *states, float *logits);

#endif
