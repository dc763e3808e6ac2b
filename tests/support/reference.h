/* What the makers' own code computed, as the scripts in tests/reference stored it. */
#ifndef UTTER_TESTS_REFERENCE_H
#define UTTER_TESTS_REFERENCE_H

#include <stddef.h>

typedef struct {
    size_t rows, columns, count;
    const float *values; /* last until the program exits */
} reference;

/* From tests/data/FOLDER/NAME.stages. Fails the test if there is no such stage.
 *
 * tiny_checkpoint.h lists the stages of its models. In the folder "neox", the names "pythia-70m"
 * and "pythia-160m" are the published models, run in f32 on the T tokens of prose.txt:
 *
 *   ids             [T][1]
 *   top_ids         [T][48]     the likeliest tokens to follow each position, likeliest first
 *   top_logprobs    [T][48]     natural logarithms, from a softmax over every row of the output
 *   rest_logprob    [T][1]      of all the other tokens together
 *   logprobs        [T - 1][1]  of ids[t + 1] at position t
 *   promptN         [P][1]      N = 0: "The ferry left early that morning, and"
 *                               1: "def mean(values):\n    total", 2: "In 1874, the"
 *   greedyN         [32][1]     the tokens that follow it
 *   marginsN        [32][1]     by how much each one's logit beat the next best */
reference reference_stage(const char *folder, const char *name, const char *stage);

/* The stage whose name ends with the case's number. */
reference case_stage(const char *folder, const char *model, const char *stage, int number);

/* The same for Piper's voices, such as those of tiny_voice.h.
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
reference piper_stage(const char *voice, const char *run, const char *stage);

#endif
