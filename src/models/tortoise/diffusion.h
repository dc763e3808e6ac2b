/* From noise to a mel in a few of the steps of training: by DDPM with a learned variance (Nichol
 * and Dhariwal 2021), or by DDIM (Song et al. 2021). */
#ifndef UTTER_TORTOISE_DIFFUSION_H
#define UTTER_TORTOISE_DIFFUSION_H

#include "models/tortoise/denoiser.h"
#include "models/tortoise/plan.h"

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

/* The network must have its condition. Gives a log-mel, [frames][MEL_BANDS]. */
utter_status diffuse(diffusion *d, const speech_request *request, uint64_t key, buffer *mel);

#endif
