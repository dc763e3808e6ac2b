/* From logits to codes, by the maker's rules: guidance, penalties, filters, and only then the
 * temperature. Level 0 comes from sampling frame by frame, or from a length and demasking. The
 * other levels then take a pass each. */
#ifndef UTTER_VALLE_SAMPLING_H
#define UTTER_VALLE_SAMPLING_H

#include "generate/sampler.h"
#include "models/valle/prompt.h"

/* ---- One choice ------------------------------------------------------------------------------ */

typedef struct {
    int top_k;
    float top_p, min_p;
    bool top_sigma; /* Keeps what is within one standard deviation of the likeliest. */
    float repetition_penalty, repetition_decay, length_penalty;
} valle_filters;

typedef struct {
    valle_filters filters;
    sampler *samplers[2]; /* without and with the stop code */
} valle_chooser;

/* Call valle_chooser_free() in any case. */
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

/* ---- The codes of a phrase ---------------------------------------------------------------------
 */

typedef struct {
    valle_filters filters;
    float first_temperature, later_temperature; /* for level 0, and for the others */
    float strength, rescale;                    /* of guidance */
    int most_frames;
    int steps;              /* This field and the rest are for demasking. */
    float weakest_guidance; /* Below about 2, demasking collapses. */
    bool keeps_frames;      /* A frame that was not masked in one step is not in the next. */
    bool remasks;           /* Each step masks a few more frames. */
} valle_rules;

/* What the phrases of a request share. */
typedef struct {
    const valle_network *network;
    const speech_request *request; /* for progress */
    valle_rules rules;
    generator generator;
} valle_task;

typedef struct {
    double count, sum, squares;
} moments;

/* The moments start zeroed, and cover all the logits that have been guided. */
typedef struct {
    float strength, rescale;
    moments plain, guided;
} valle_guide;

typedef struct {
    generation generation; /* first, so that the pointers convert */
    valle_task *task;
    valle_context context;
    uint64_t seed, number; /* the keys of its random numbers */
    valle_chooser chooser;
    valle_guide guide; /* of the generation */
    buffer codes;      /* the result: int32 [frames][VALLE_LEVELS] */
    buffer scores;     /* for demasking */
} valle_run;

/* The context's arrays must outlive the run. Call valle_run_free() in any case. */
utter_status valle_run_init(valle_run *r, valle_task *task, valle_context context, uint64_t seed,
                            uint64_t number);
void valle_run_free(valle_run *r);

/* Level 0, frame by frame, after generation_add(). It may give no frame. */
utter_status valle_await_frames(valle_run *r);

/* Level 0, by demasking. */
utter_status valle_demask(valle_run *run, int frames);

/* The levels that the model does not make stay 0. */
utter_status valle_fill_levels(valle_run *run);

/* How many frames step `step` of the demasking masks. */
int valle_mask_count(const valle_rules *rules, int step, int frames);

/* ---- Digits and phonemes, which are greedy --------------------------------------------------- */

/* In frames, and of at most ten digits. */
utter_status valle_predict_length(valle_task *task, const valle_context *c, int64_t *frames);

/* Appends at most `most` ids, as int32. */
utter_status valle_hear_symbols(valle_task *task, valle_frames recording, int language, int most,
                                buffer *symbols);

#endif
