/* VITS (Kim et al. 2021), as Piper trains and exports it.
 *
 *   ids [T] ─ text encoder ─┬─▶ mean and log deviation of the prior [T][2H]
 *                           └─▶ condition [T][H] ─ three spline flows on noise ─▶ frames per id
 *   a sample of the prior, repeated [F][H] ─ coupling flows ─ HiFi-GAN ─▶ samples [256 F]
 *
 * The first two lines run whole and in f32, since they decide the durations. The last streams. */
#ifndef UTTER_PIPER_VITS_H
#define UTTER_PIPER_VITS_H

#include "nn/net.h"

enum { VITS_SPLINE_FLOWS = 3, VITS_ENCODER_PRIOR = 0, VITS_ENCODER_CONDITION = 1 };

/* A spline's parameters: the bins' widths, their heights, and the slopes at the inner knots. */
enum { SPLINE_BINS = 10, SPLINE_PARAMETERS = 3 * SPLINE_BINS - 1 };

/* In a GGUF file: exp(-dp.flows.0.logs[0]), since some exports keep no more than that. */
#define VITS_KEY_DURATION_SCALE "piper.duration_scale"

typedef struct {
    backend *backend;
    /* The speaker is an id in one row, which a voice with one speaker ignores. */
    graph *encoder;                    /* ids, speaker -> prior, condition */
    graph *splines[VITS_SPLINE_FLOWS]; /* z0 [T][1], condition -> a spline for each id */
    graph *synthesis;                  /* z [F][H], speaker -> samples */

    int symbols, speakers;
    int latent_channels, condition_channels;
    int hop; /* samples in a frame */
    float log_frames_shift, log_frames_scale;
} vits;

extern const stage_types VITS_FLOW, VITS_DECODER;

/* Call vits_free() whether or not it succeeds. */
utter_status vits_load(vits *v, net *n);
void vits_free(vits *v);

#endif
