/* From one channel's logits, with the text and without it, to what its next id is drawn from. */
#ifndef UTTER_DIA_GUIDANCE_H
#define UTTER_DIA_GUIDANCE_H

#include "models/dia/config.h"
#include "nn/sampler.h"

typedef struct {
    const dia_config *config;
    float scale; /* At 0 the logits without the text are not needed. */
    sampler_settings settings;
    sampler *sampler;
    float *guided, *logits; /* [vocabulary] */
} dia_guide;

/* Of the settings, the repetition penalty applies to runs. Call dia_guide_free() in any case. */
utter_status dia_guide_init(dia_guide *g, const dia_config *config, float scale,
                            sampler_settings settings);
void dia_guide_free(dia_guide *g);

/* A channel's last code, and how many times in a row it has come. */
typedef struct {
    int32_t code;
    int length;
} code_run;

/* The result is valid until the next call. */
utter_status dia_guide_filter(dia_guide *g, int channel, const float *with, const float *without,
                              code_run run, distribution *out);

#endif
