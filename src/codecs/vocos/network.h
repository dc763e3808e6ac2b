/* Vocos' codebooks and its network, as graphs. */
#ifndef UTTER_VOCOS_NETWORK_H
#define UTTER_VOCOS_NETWORK_H

#include "family/family.h"
#include "nn/rvq.h"

/* Bandwidth i is 2 << i codebooks. */
enum { VOCOS_BANDWIDTHS = 4, VOCOS_CODEBOOKS = 1 << VOCOS_BANDWIDTHS };
enum { VOCOS_RATE = 24000, VOCOS_HOP = 320, VOCOS_WINDOW = 1280 };

/* Starts zeroed. */
typedef struct {
    codec shared; /* first, so that the two pointers convert */
    rvq quantiser;
    graph *decoder; /* latents [T][latent_width] and a bandwidth's id -> [T][VOCOS_WINDOW + 2] */
    float window[VOCOS_WINDOW];
} vocos;

bool vocos_recognises(const weight_file *file);

/* Records the wanted steps from n->file. Call vocos_free() in any case. */
utter_status vocos_load(vocos *v, net *n, step_set steps, utter_precision precision);
void vocos_free(vocos *v);

#endif
