/* From logits to codes, by the maker's rules: guidance, penalties, filters, and only then the
 * temperature. */
#ifndef UTTER_VALLE_CHOICE_H
#define UTTER_VALLE_CHOICE_H

#include "models/valle/layout.h"
#include "nn/sampler.h"

typedef struct {
    double count, sum, squares;
} moments;

/* Starts with the moments zeroed. They cover all the logits that it has guided. */
typedef struct {
    float strength, rescale;
    moments plain, guided;
} valle_guide;

/* At 0 the maker skips guidance, and at 1 it changes nothing. */
static inline bool valle_guides(const valle_guide *g)
{
    return g->strength != 0 && g->strength != 1;
}

/* Moves `count` logits away from the `count` that follow them, and towards their old spread. */
void valle_apply_guide(valle_guide *g, float *logits, size_t count);

typedef struct {
    int top_k;
    float top_p, min_p;
    bool top_sigma; /* Keeps what is within one standard deviation of the likeliest. */
    float repetition_penalty, repetition_decay, length_penalty;
} valle_filters;

/* Divides the logit of each code that `level` has in the first `seen` frames, by more the further
 * that frame is from the end of all. */
void valle_penalise_repeats(const valle_filters *f, valle_frames all, int seen, int level,
                            float *logits);

typedef struct {
    valle_filters filters;
    sampler *samplers[2]; /* without and with the stop code */
} valle_chooser;

/* Free it in any case. */
utter_status valle_chooser_init(valle_chooser *c, const valle_filters *filters);
void valle_chooser_free(valle_chooser *c);

typedef struct {
    float temperature;
    uint64_t key, index; /* as in sampler_draw() */
} valle_draw;

/* Chooses among VALLE_CODES logits, or one more, and may change them. The result's probability is
 * that of the likeliest code at temperature 1, whichever was drawn. */
utter_status valle_choose(valle_chooser *c, float *logits, int count, valle_draw draw,
                          candidate *out);

#endif
