/* A voice is two latents: one for the GPT and HiFi-GAN, and one for diffusion. */
#ifndef UTTER_TORTOISE_VOICES_H
#define UTTER_TORTOISE_VOICES_H

#include "models/tortoise/model.h"

/* These two are as in speech_family. */
utter_status tortoise_clone(const speech_model *model, const float *samples, size_t count,
                            utter_voice *voice);
utter_status tortoise_import_voice(const speech_model *model, const char *path, utter_voice *voice);

/* One latent of the request's voice, or if it has none, of the random voice of its seed. */
utter_status tortoise_latent(const tortoise *m, const speech_request *request, int which,
                             buffer *out);

/* What a latent's encoder hears of mono samples at its own rate, which are cut or padded. */
utter_status tortoise_mel(int which, const float *samples, size_t count, buffer *mel);

#endif
