/* What a request's settings ask for. */
#ifndef UTTER_TORTOISE_PLAN_H
#define UTTER_TORTOISE_PLAN_H

#include "generate/sampler.h"
#include "models/tortoise/model.h"

enum { MOST_BATCH = 64, TRAINING_STEPS = 4000 };

extern const utter_setting TORTOISE_SETTINGS[];

/* The defaults that depend on the model's size and on which of its files there are. */
setting_values tortoise_defaults(const tortoise *m);

typedef struct {
    int steps;
    bool ddim;
    float guidance; /* 0 for none */
    float temperature;
} diffusion_plan;

typedef struct {
    bool streams; /* through HiFi-GAN, and not diffusion */
    bool basic_cleaners;
    sampler_settings sampling;
    int most_codes, candidates, batch;
    diffusion_plan diffusion;
} tortoise_plan;

/* Refuses a setting that the chosen path ignores. */
utter_status tortoise_make_plan(const tortoise *m, const setting_values *v, tortoise_plan *out);

static inline int latents_needed(const tortoise_plan *plan)
{
    return plan->streams ? 1 : VOICE_LATENTS;
}

/* Requires every part that the plan will use, so that no download follows any work. */
utter_status tortoise_require_plan(const tortoise *m, const tortoise_plan *plan, bool has_voice,
                                   const hub_options *hub);

#endif
