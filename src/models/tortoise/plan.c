#include "models/tortoise/plan.h"

enum {
    PRESET = SPEECH_SETTING_COUNT,
    CLEANERS,
    TEMPERATURE,
    TOP_K,
    TOP_P,
    REPETITION_PENALTY,
    MAX_MEL_TOKENS,
    CANDIDATES, /* From here on they are for diffusion. */
    BATCH,
    STEPS,
    SAMPLER,
    COND_FREE,
    COND_FREE_K,
    DIFFUSION_TEMPERATURE,
};

/* clang-format off */
const utter_setting TORTOISE_SETTINGS[] = {
    SPEECH_SETTINGS,
    { "preset", CHOICE(6, "stream|short|ultra_fast|fast|standard|high_quality"),
      DEFAULT_WORD("stream", "stream uses HiFi-GAN, and the others diffusion") },
    { "cleaners", CHOICE(2, "english|basic"),
      DEFAULT_WORD("english", "basic suits a model tuned for another language") },
    { "temperature", NUMBER(0, 100), DEFAULT(0.8, "0 always takes the likeliest code") },
    { "top_k", WHOLE(0, 1 << 16), DEFAULT(50, "choose among this many codes; 0 is all") },
    { "top_p", NUMBER(0, 1), DEFAULT(0.8, "choose among the likeliest codes of this mass") },
    { "repetition_penalty", NUMBER(0.01, 100),
      DEFAULT(2, "divides the logit of a code that has come") },
    { "max_mel_tokens", WHOLE(1, 4096), DEFAULT(500, "most codes in a piece, at 21.5 a second") },
    { "num_autoregressive_samples", WHOLE(1, 1024),
      VARYING("by the preset", "diffusion: candidates to choose from") },
    { "autoregressive_batch_size", WHOLE(1, MOST_BATCH),
      DEFAULT(16, "diffusion: candidates that run at once") },
    { "diffusion_iterations", WHOLE(2, TRAINING_STEPS),
      VARYING("by the preset", "diffusion: steps") },
    { "sampler", CHOICE(2, "ddpm|ddim"),
      VARYING("ddim for short, else ddpm", "diffusion: the kind of step") },
    { "cond_free", WHOLE(0, 1),
      VARYING("1 but for ultra_fast", "diffusion: 1 guides, at twice the work") },
    { "cond_free_k", NUMBER(0, 100), DEFAULT(2, "diffusion: how strongly it guides") },
    { "diffusion_temperature", NUMBER(0, 10), DEFAULT(1, "diffusion: scales the first noise") },
    { 0 },
};
/* clang-format on */

typedef struct {
    int candidates, steps;
    bool guided, ddim;
} preset;

enum { PRESET_STREAM, PRESET_SHORT };

/* The last four are the maker's. */
static const preset PRESETS[] = {
    { 1, 0, false, false },  { 1, 16, true, true },     { 16, 30, false, false },
    { 96, 80, true, false }, { 256, 200, true, false }, { 256, 400, true, false },
};

setting_values tortoise_defaults(const tortoise *m)
{
    setting_values defaults = { 0 };
    if (!tortoise_may_have(&m->files, PART_HIFIGAN) && tortoise_may_have(&m->files, PART_DIFFUSION))
        setting_give(&defaults, PRESET, PRESET_SHORT);
    if (m->gpt.most_codes < TORTOISE_SETTINGS[MAX_MEL_TOKENS].default_value)
        setting_give(&defaults, MAX_MEL_TOKENS, m->gpt.most_codes);
    return defaults;
}

static utter_status check_streaming(const setting_values *v)
{
    for (int i = CANDIDATES; TORTOISE_SETTINGS[i].name; i++)
        if (setting_is_given(v, i))
            return fail(UTTER_EINVAL,
                        "%s is for diffusion, which the preset stream does without; leave it out, "
                        "or add preset=short",
                        TORTOISE_SETTINGS[i].name);
    return UTTER_OK;
}

utter_status tortoise_make_plan(const tortoise *m, const setting_values *v, tortoise_plan *out)
{
    const preset *p = &PRESETS[(int)v->at[PRESET]];
    const bool guided = setting_or(v, COND_FREE, p->guided) > 0;
    *out = (tortoise_plan){
        .streams = p->steps == 0,
        .basic_cleaners = v->at[CLEANERS] > 0,
        .sampling = { .temperature = (float)v->at[TEMPERATURE],
                      .top_k = (size_t)v->at[TOP_K],
                      .top_p = (float)v->at[TOP_P],
                      .repeat_penalty = (float)v->at[REPETITION_PENALTY],
                      .repeat_window = CODE_COUNT },
        .most_codes = (int)v->at[MAX_MEL_TOKENS],
        .candidates = (int)setting_or(v, CANDIDATES, p->candidates),
        .batch = (int)v->at[BATCH],
        .diffusion = { .steps = (int)setting_or(v, STEPS, p->steps),
                       .ddim = setting_or(v, SAMPLER, p->ddim) > 0,
                       .guidance = guided ? (float)v->at[COND_FREE_K] : 0,
                       .temperature = (float)v->at[DIFFUSION_TEMPERATURE] },
    };
    if (out->most_codes > m->gpt.most_codes)
        return fail(UTTER_EINVAL,
                    "this model has room for %d codes; give a max_mel_tokens up to that",
                    m->gpt.most_codes);
    if (out->streams) return check_streaming(v);
    if (guided || !setting_is_given(v, COND_FREE_K)) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "cond_free_k is for guidance, which is off; leave it out, or add cond_free=1");
}

utter_status tortoise_require_plan(const tortoise *m, const tortoise_plan *plan, bool has_voice,
                                   const hub_options *hub)
{
    const tortoise_files *files = &m->files;
    if (plan->streams)
        TRY(tortoise_require(files, PART_HIFIGAN, hub, "the preset stream",
                             "choose preset=short, "));
    for (int i = 0; !has_voice && i < latents_needed(plan); i++)
        TRY(tortoise_require(files, PART_RANDOM_GPT + i, hub, "a random voice", "give a voice, "));
    if (plan->streams) return UTTER_OK;
    TRY(tortoise_require(files, PART_DIFFUSION, hub, "diffusion", ""));
    TRY(tortoise_require(files, PART_UNIVNET, hub, "diffusion", ""));
    if (plan->candidates == 1) return UTTER_OK;
    return tortoise_require(files, PART_CLVP, hub, "choosing among candidates",
                            "set num_autoregressive_samples=1, ");
}
