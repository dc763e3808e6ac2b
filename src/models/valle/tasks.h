/* The loops over the network. Level 0 comes from sampling frame by frame, or from a length and
 * demasking; the other levels then take a pass each. */
#ifndef UTTER_VALLE_TASKS_H
#define UTTER_VALLE_TASKS_H

#include "models/valle/choice.h"
#include "models/valle/network.h"

typedef struct {
    valle_filters filters;
    float first_temperature, later_temperature; /* for level 0, and for the others */
    float strength, rescale;                    /* of guidance */
    int most_frames;
    int steps;              /* This and the rest are for demasking. */
    float weakest_guidance; /* Below about 2 it collapses. */
    bool keeps_frames;      /* A frame that was not masked in one step is not in the next. */
    bool remasks;           /* It masks a few more frames in each step. */
} valle_rules;

typedef struct {
    const speech_request *request; /* for the seed and progress */
    valle_rules rules;
    valle_pass pass;
    valle_chooser chooser;
    uint64_t piece; /* for the caller to count */
    buffer codes;   /* the result: int32 [frames][VALLE_LEVELS] */
    buffer scores;
} valle_job;

/* Free it in any case. */
utter_status valle_job_init(valle_job *j, const valle_network *n, const speech_request *request,
                            const valle_rules *rules);
void valle_job_free(valle_job *j);

static inline valle_frames valle_frames_of(const buffer *codes)
{
    return (valle_frames){ (const int32_t *)codes->data,
                           (int)(codes->size / sizeof(int32_t) / VALLE_LEVELS) };
}

/* Each of these two starts the result afresh, with level 0. The first may give no frame. */
utter_status valle_sample_frames(valle_job *j, const valle_context *c);
utter_status valle_demask(valle_job *j, const valle_context *c, int frames);

/* Those that the model does not make stay 0. */
utter_status valle_fill_levels(valle_job *j, const valle_context *c);

/* In frames, and of at most ten digits. */
utter_status valle_predict_length(valle_job *j, const valle_context *c, int64_t *frames);

/* Appends at most `most` ids, as int32. */
utter_status valle_hear_symbols(valle_job *j, valle_frames recording, int language, int most,
                                buffer *symbols);

/* How many frames step `step` of the demasking masks. */
int valle_mask_count(const valle_rules *rules, int step, int frames);

#endif
