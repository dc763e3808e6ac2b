/* How far a network's output is from its output in f32. Each error is a power, so the errors that
 * independent stages cause add up. */
#ifndef UTTER_NN_FIDELITY_H
#define UTTER_NN_FIDELITY_H

#include "base/buffer.h"

typedef enum {
    /* Rows of logits. The error is the mean KL divergence of their softmaxes. */
    OUTPUT_LOGITS,
    /* Samples. The error is that of their STFT magnitudes, over the power of those in f32. Tiny
     * errors shift a vocoder's phase without changing its sound. */
    OUTPUT_SOUND,
    /* Other values, such as latents. The error is over their power in f32. */
    OUTPUT_VALUES,
} output_kind;

typedef struct {
    buffer values; /* floats: [rows][width] */
    int width;     /* logits in a row, or channels of sound */
} probe_output;

/* Puts an output in the form in which it is compared: log-probabilities or magnitudes. */
utter_status fidelity_analyse(output_kind kind, probe_output *output);

/* The error of one analysed output against another. It is infinite if their lengths differ, or if a
 * value is not a number. */
double fidelity_error(output_kind kind, const probe_output *exact, const probe_output *rounded);

#endif
