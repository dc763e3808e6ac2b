/* From noise to a mel in a few of the steps of training: by DDPM with a learned variance (Nichol
 * and Dhariwal 2021), or by DDIM (Song et al. 2021). */
#ifndef UTTER_TORTOISE_DIFFUSION_H
#define UTTER_TORTOISE_DIFFUSION_H

#include "models/tortoise/lazy.h"
#include "models/tortoise/plan.h"

extern const lazy_network DENOISER;

/* The network, which estimates the noise in a mel from the GPT's latents. What depends only on the
 * piece, or only on the step, is worked out beforehand. */
typedef struct {
    const tortoise *model;
    const atomic_bool *cancel;
    graph *const *graphs;
    runner *runner;
    int width, blocks, steps;
    buffer modulations; /* [blocks][steps][2][width] */
    int frames, branches;
    sequence sequences[2];
    buffer conditions;   /* [branches][frames][width] */
    buffer x;            /* [branches][frames][MEL_BANDS] */
    buffer estimates;    /* [branches][frames][2][MEL_BANDS]: the noise, and its variance */
    row_store condition; /* `conditions`, for the network to read in place */
} denoiser;

/* Starts zeroed. */
typedef struct {
    diffusion_plan plan;
    int times[TRAINING_STEPS];
    double signals[TRAINING_STEPS]; /* the share of the variance at each that is not noise */
    denoiser network;
} diffusion;

/* Call denoiser_free() on its network in any case. */
utter_status diffusion_init(diffusion *d, const tortoise *m, diffusion_plan plan,
                            const atomic_bool *cancel);
void denoiser_free(denoiser *d);

/* Starts a piece. If it is guided, a second branch hears neither the latents nor the voice. */
utter_status denoiser_condition(denoiser *d, const float *latents, int rows, const buffer *voice,
                                bool guided);

/* From the first branch of d->x, to all of d->estimates. */
utter_status denoiser_run(denoiser *d, int step);

/* The network must have its condition. Gives a log-mel, [frames][MEL_BANDS]. */
utter_status diffuse(diffusion *d, const speech_request *request, uint64_t key, buffer *mel);

#endif
