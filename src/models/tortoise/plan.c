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
    { "preset", "stream uses HiFi-GAN, and the others diffusion (default stream)",
      CHOICE(6, "stream|short|ultra_fast|fast|standard|high_quality") },
    { "cleaners", "basic suits a model tuned for another language (default english)",
      CHOICE(2, "english|basic") },
    { "temperature", "0 always takes the likeliest code (default 0.8)", NUMBER(0, 100) },
    { "top_k", "choose among this many codes; 0 is all (default 50)", WHOLE(0, 1 << 16) },
    { "top_p", "choose among the likeliest codes of this mass (default 0.8)", NUMBER(0, 1) },
    { "repetition_penalty", "divides the logit of a code that has come (default 2)", NUMBER(0.01, 100) },
    { "max_mel_tokens", "most codes in a piece, at 21.5 a second (default 500)", WHOLE(1, 4096) },
    { "num_autoregressive_samples", "diffusion: takes to choose from (default: by the preset)", WHOLE(1, 1024) },
    { "autoregressive_batch_size", "diffusion: takes that run at once (default 16)", WHOLE(1, MOST_BATCH) },
    { "diffusion_iterations", "diffusion: steps (default: by the preset)", WHOLE(2, TRAINING_STEPS) },
    { "sampler", "diffusion: the kind of step (default: ddim for short, else ddpm)", CHOICE(2, "ddpm|ddim") },
    { "cond_free", "diffusion: 1 guides, at twice the work (default: 1 but for ultra_fast)", WHOLE(0, 1) },
    { "cond_free_k", "diffusion: how strongly it guides (default 2)", NUMBER(0, 100) },
    { "diffusion_temperature", "diffusion: scales the first noise (default 1)", NUMBER(0, 10) },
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

static utter_status check_streaming(const setting_values *v)
{
    for (int i = CANDIDATES; TORTOISE_SETTINGS[i].name; i++)
        if (!isnan(v->at[i]))
            return fail(UTTER_EINVAL,
                        "%s is for diffusion, which the preset stream does without; leave it out, "
                        "or add preset=short",
                        TORTOISE_SETTINGS[i].name);
    return UTTER_OK;
}

utter_status tortoise_make_plan(const tortoise *m, const setting_values *v, tortoise_plan *out)
{
    const bool only_diffuses =
        !tortoise_may_have(&m->files, PART_HIFIGAN) && tortoise_may_have(&m->files, PART_DIFFUSION);
    const preset *p =
        &PRESETS[(int)setting_or(v, PRESET, only_diffuses ? PRESET_SHORT : PRESET_STREAM)];
    const bool guided = setting_or(v, COND_FREE, p->guided) > 0;
    *out = (tortoise_plan){
        .streams = p->steps == 0,
        .basic_cleaners = setting_or(v, CLEANERS, 0) > 0,
        .sampling = { .temperature = (float)setting_or(v, TEMPERATURE, 0.8),
                      .top_k = (size_t)setting_or(v, TOP_K, 50),
                      .top_p = (float)setting_or(v, TOP_P, 0.8),
                      .repeat_penalty = (float)setting_or(v, REPETITION_PENALTY, 2),
                      .repeat_window = CODE_COUNT },
        .most_codes = (int)setting_or(v, MAX_MEL_TOKENS, MIN(500, m->gpt.most_codes)),
        .candidates = (int)setting_or(v, CANDIDATES, p->candidates),
        .batch = (int)setting_or(v, BATCH, 16),
        .diffusion = { .steps = (int)setting_or(v, STEPS, p->steps),
                       .ddim = setting_or(v, SAMPLER, p->ddim) > 0,
                       .guidance = guided ? (float)setting_or(v, COND_FREE_K, 2) : 0,
                       .temperature = (float)setting_or(v, DIFFUSION_TEMPERATURE, 1) },
    };
    if (out->most_codes > m->gpt.most_codes)
        return fail(UTTER_EINVAL,
                    "this model has room for %d codes; give a max_mel_tokens up to that",
                    m->gpt.most_codes);
    if (out->streams) return check_streaming(v);
    if (guided || isnan(v->at[COND_FREE_K])) return UTTER_OK;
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
    return tortoise_require(files, PART_CLVP, hub, "choosing among takes",
                            "set num_autoregressive_samples=1, ");
}
