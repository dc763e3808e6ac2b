/* Voices of nobody: a few dense layers turn noise into each latent. */
#ifndef UTTER_TORTOISE_RANDOM_VOICE_H
#define UTTER_TORTOISE_RANDOM_VOICE_H

#include "models/tortoise/model.h"

enum { RANDOM_LAYERS = 6 };

utter_status find_random_layers(net *n, matrix layers[RANDOM_LAYERS]);

/* `which` is one of a voice's latents, whose part must have been required. */
utter_status random_latent(const tortoise *m, uint64_t seed, int which, buffer *out);

#endif
