/* One request's use of a VITS model: ids in, samples out, a sentence at a time. */
#ifndef UTTER_PIPER_UTTERANCE_H
#define UTTER_PIPER_UTTERANCE_H

#include "base/buffer.h"
#include "graph/runner.h"
#include "models/piper/vits.h"

typedef enum { NOISE_DURATIONS /* [T][2] */, NOISE_PRIOR /* [F][H] */ } noise_stage;

typedef struct {
    int32_t speaker;
    float noise_scale, noise_w, length_scale;
    float pace; /* divides the whole length */
    bool eager; /* as in runner_start() */
    /* Gives part of a stage's standard normal noise. */
    void (*draw)(void *user, noise_stage stage, size_t first, size_t count, float *values);
    void *user;
} utterance_options;

typedef struct {
    const vits *model;
    runner *encoder, *splines[VITS_SPLINE_FLOWS], *synthesis;
    utterance_options options;

    buffer memory;     /* of the arrays below */
    float *prior;      /* [T][2H]: the means, then the log deviations */
    float *log_frames; /* [T] */
    int32_t *frames;   /* [T] */

    int id, frames_left; /* the id whose frames are being drawn */
    float *deviations;   /* [H]: of that id */
} utterance;

/* Call utterance_free() whether or not it succeeds. */
utter_status utterance_init(utterance *u, const vits *model, const atomic_bool *cancel);
void utterance_free(utterance *u);

/* Encodes the ids and decides their durations. */
utter_status utterance_start(utterance *u, const int32_t *ids, int count,
                             const utterance_options *options);

/* *count is less than `wanted` only at the end. */
utter_status utterance_read(utterance *u, float *samples, size_t wanted, size_t *count);

#endif
