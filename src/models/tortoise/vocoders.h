/* The two ways to sound: HiFi-GAN from the GPT's latents, and UnivNet from a mel. */
#ifndef UTTER_TORTOISE_VOCODERS_H
#define UTTER_TORTOISE_VOCODERS_H

#include "models/tortoise/lazy.h"

utter_status record_hifigan(const tortoise *m, net *n, graph **out);

/* Records m->hifigan at a measured precision. The GPT must have been loaded. */
utter_status hifigan_load(tortoise *m, net *n);

/* Adds HiFi-GAN to a chain of latents. The voice is the GPT's, and must outlive the chain. */
utter_status flow_hifigan(flow **chain, const tortoise *m, const float *voice,
                          const flow_setting *how);

extern const lazy_network UNIVNET;

/* Starts a chain with the sound of a mel, which grows and must outlive it. `key` gives the noise.
 */
utter_status flow_univnet(flow **chain, const tortoise *m, buffer *mel, uint64_t key,
                          const atomic_bool *cancel);

#endif
