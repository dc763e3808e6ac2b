/* From noise to a sample, for diffusion and flow models. */
#ifndef UTTER_GENERATE_SOLVER_H
#define UTTER_GENERATE_SOLVER_H

#include "base/common.h"
#include "base/error.h"

/* A time as cosines and then sines, [width] (Ho et al. 2020). */
void timestep_embedding(float time, int width, float *row);

/* x = sqrt(signal) * clean + sqrt(noise) * standard noise */
typedef struct {
    double signal, noise;
} noise_level;

/* DDIM (Song et al. 2021) takes x to of_clean * clean + of_x * x. For a rectified flow, that is
 * Euler's step. */
typedef struct {
    double of_clean, of_x;
} ddim_step;
ddim_step ddim_between(noise_level now, noise_level next);

enum { SOLVER_MAX_STEPS = 200 };

/* A rectified flow (Liu et al. 2023): x = t * noise + (1 - t) * clean, and a network estimates the
 * velocity, noise - clean. The arrays are [frames][width]. */
typedef struct {
    int frames, width, steps;
    float times[SOLVER_MAX_STEPS + 1]; /* falling to 0 */
    const float *noise, *source;
    int first, end; /* The frames outside this region are held to the source. */
    float guidance; /* 1 is none */
    float low_correction, high_correction; /* of the two Haar bands (Yu et al. 2026) */
} rectified_flow;

/* Sets the steps and the times. A shift above 1 spends more steps on high noise. Steps before the
 * time nearest to `start` are left out, so some of the source then remains. */
void solver_schedule(rectified_flow *f, int steps, double shift, double start);

typedef utter_status velocity_fn(void *user, int step, bool unguided, const float *x, float *v);
utter_status solver_run(const rectified_flow *f, velocity_fn *velocity, void *user, float *x);

#endif
