/* The diffusion model's network, which estimates the noise in a mel from the GPT's latents. What
 * depends only on the piece, or only on the step, is worked out beforehand. */
#ifndef UTTER_TORTOISE_DENOISER_H
#define UTTER_TORTOISE_DENOISER_H

#include "models/tortoise/late.h"

extern const late_network DENOISER;

/* Starts zeroed. */
typedef struct {
    const tortoise *model;
    const atomic_bool *cancel;
    graph *const *graphs;
    runner *runner;
    int width, blocks, steps;
    buffer modulations; /* [blocks][steps][2][width] */
    int frames, branches;
    buffer conditions; /* [branches][frames][width] */
    buffer x;          /* [branches][frames][MEL_BANDS] */
    buffer estimates;  /* [branches][frames][2][MEL_BANDS]: the noise, and its variance */
} denoiser;

/* `times` are the steps' places in training. Call denoiser_free() in any case. */
utter_status denoiser_init(denoiser *d, const tortoise *m, const int *times, int steps,
                           const atomic_bool *cancel);
void denoiser_free(denoiser *d);

/* Starts a piece. If it is guided, a second branch hears neither the latents nor the voice. */
utter_status denoiser_condition(denoiser *d, const float *latents, int rows, const buffer *voice,
                                bool guided);

/* From the first branch of d->x, to all of d->estimates. */
utter_status denoiser_run(denoiser *d, int step);

#endif
