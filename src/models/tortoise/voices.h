/* A voice is two latents: one for the GPT and HiFi-GAN, and one for diffusion. */
#ifndef UTTER_TORTOISE_VOICES_H
#define UTTER_TORTOISE_VOICES_H

#include "models/tortoise/lazy.h"

/* In tortoise.cpp's diffusion model. */
#define STOCK_LATENT "diffusion_conditioning_latent"

/* Each latent has a mel and an encoder of its own. */
extern const lazy_network VOICE_ENCODERS[VOICE_LATENTS];

/* What a latent's encoder hears of mono samples at its own rate, which are cut or padded. */
utter_status tortoise_mel(int which, const float *samples, size_t count, buffer *mel);

/* Such a mel of half a second of made-up speech. */
utter_status tortoise_probe_mel(int which, buffer *mel);

/* The speech_family's clone() and import_voice(). */
utter_status tortoise_clone(const speech_model *model, const float *samples, size_t count,
                            utter_voice *voice);
utter_status tortoise_import_voice(const speech_model *model, const char *path, utter_voice *voice);

/* One latent of a voice, or if that is NULL, of the random voice of the request's seed. */
utter_status tortoise_latent(const tortoise *m, const speech_request *request,
                             const utter_voice *voice, int which, buffer *out);

/* Voices of nobody: a few dense layers turn noise into each latent. */
enum { RANDOM_LAYERS = 6 };

utter_status find_random_layers(net *n, matrix layers[RANDOM_LAYERS]);

/* `which` is one of a voice's latents, whose part must have been required. */
utter_status random_latent(const tortoise *m, uint64_t seed, int which, buffer *out);

#endif
