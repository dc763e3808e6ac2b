#include "models/dia/guidance.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define APRIL_EOS_FACTOR 0.8f

utter_status dia_guide_init(dia_guide *g, const dia_config *config, float scale,
                            sampler_settings settings)
{
    *g = (dia_guide){ config, scale, settings, .guided = NULL };
    g->guided = calloc(2, config->vocabulary * sizeof(float));
    if (!g->guided) return fail_memory();
    g->logits = g->guided + config->vocabulary;
    return sampler_create(config->vocabulary, &settings, &g->sampler);
}

void dia_guide_free(dia_guide *g)
{
    sampler_free(g->sampler);
    free(g->guided);
}

static void ban(float *logits, int first, int end)
{
    for (int id = first; id < end; id++)
        logits[id] = -INFINITY;
}

static int likeliest(const float *logits, int count)
{
    int best = 0;
    for (int id = 1; id < count; id++)
        if (logits[id] > logits[best]) best = id;
    return best;
}

/* April's release draws from the guided logits. In June's they only choose the candidates, which
 * then have the logits that the text gave them. */
static utter_status choose_candidates(dia_guide *g, const float *with, int allowed)
{
    const size_t bytes = g->config->vocabulary * sizeof *with;
    const bool has_shortlist = !g->config->april && g->settings.top_k;
    memcpy(g->logits, has_shortlist ? with : g->guided, bytes);
    if (has_shortlist) TRY(sampler_shortlist(g->sampler, g->settings.top_k, g->guided, g->logits));
    ban(g->logits, allowed, g->config->vocabulary);

    /* A short list may hold only banned ids. */
    if (g->logits[likeliest(g->logits, allowed)] == -INFINITY)
        g->logits[likeliest(g->guided, allowed)] = 0;
    return UTTER_OK;
}

static void penalise(float *logit, float penalty, int times)
{
    if (!isfinite(*logit) || *logit == 0) return;
    const double scaled = *logit * pow(penalty, *logit > 0 ? -times : times);
    *logit = (float)MAX(-FLT_MAX, MIN(scaled, FLT_MAX));
}

utter_status dia_guide_filter(dia_guide *g, int channel, const float *with, const float *without,
                              code_run run, distribution *out)
{
    const dia_config *c = g->config;
    for (int id = 0; id < c->vocabulary; id++)
        g->guided[id] = g->scale != 0 ? with[id] + g->scale * (with[id] - without[id]) : with[id];
    TRY(choose_candidates(g, with, channel == 0 ? c->eos + 1 : c->eos));

    float *logits = g->logits;
    if (c->april) logits[c->eos] *= APRIL_EOS_FACTOR;
    penalise(&logits[run.code], g->settings.repeat_penalty, run.length);
    if (channel == 0 && likeliest(logits, c->eos + 1) != c->eos)
        ban(logits, c->eos, c->eos + 1);
    else if (channel == 0 && !c->april)
        ban(logits, 0, c->eos);
    return sampler_filter(g->sampler, logits, NULL, 0, out);
}
