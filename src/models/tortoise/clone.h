/* From a recording to a voice. Each of its latents has a mel and an encoder of its own. */
#ifndef UTTER_TORTOISE_CLONE_H
#define UTTER_TORTOISE_CLONE_H

#include "models/tortoise/late.h"

extern const late_network VOICE_ENCODERS[VOICE_LATENTS];

/* As in speech_family. */
utter_status tortoise_clone(const speech_model *model, const float *samples, size_t count,
                            utter_voice *voice);

/* Adds what the voice's mels are worth to its latent for diffusion. The encoder must be there. */
utter_status tortoise_add_mels(const tortoise *m, const speech_request *request,
                               const utter_voice *voice, buffer *latent);

/* What a latent's encoder hears of mono samples at its own rate, which are cut or padded. */
utter_status tortoise_mel(int which, const float *samples, size_t count, buffer *mel);

#endif
