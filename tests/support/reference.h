/* What Piper's own code computed for the voices of tiny_voice.h.
 *
 * Each voice has the runs "quiet", with no noise, and "noisy". Both speak the phonemes "tˈɛst"
 * (medium), "hˈaɪ" (high) or "ɡˈoʊ!" (speakers). With T ids, F frames, H encoder channels and
 * C latent channels, the stages are:
 *
 *   ids             [T][1]
 *   scales          [1][3]      noise_scale, length_scale, noise_w
 *   speaker         [1][1]
 *   x               [T][H]      the encoder's output
 *   m, logs         [T][C]
 *   duration_noise  [T][2]      noisy only; before noise_w and the first swap
 *   logw            [T][1]      before length_scale
 *   durations       [T][1]      in frames
 *   prior_noise     [F][C]      noisy only; before noise_scale
 *   z_prior, z      [F][C]      before and after the flow
 *   audio           [256 F][1] */
#ifndef UTTER_TESTS_REFERENCE_H
#define UTTER_TESTS_REFERENCE_H

#include <stddef.h>

typedef struct {
    size_t rows, columns, count;
    const float *values; /* last until the program exits */
} reference;

/* Fails the test if there is no such stage. */
reference reference_stage(const char *voice, const char *run, const char *stage);

#endif
