#include "models/dia/sampling.h"

#include <float.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

/* ---- Guidance -------------------------------------------------------------------------------- */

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
    if (g->logits[likeliest_id(g->logits, allowed)] == -INFINITY)
        g->logits[likeliest_id(g->guided, allowed)] = 0;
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
    if (channel == 0 && likeliest_id(logits, c->eos + 1) != c->eos)
        ban(logits, c->eos, c->eos + 1);
    else if (channel == 0 && !c->april)
        ban(logits, 0, c->eos);
    return sampler_filter(g->sampler, logits, NULL, 0, out);
}

/* ---- Frames ---------------------------------------------------------------------------------- */

static const dia_config *config_of(const dia_generation *d)
{
    return &d->network->checkpoint.config;
}

static int32_t *code_at(const dia_generation *d, int frame, int channel)
{
    return &d->frames[(size_t)frame * config_of(d)->channels + channel];
}

utter_status dia_generation_start(dia_generation *d, const int32_t *prompt)
{
    const size_t frame_bytes = config_of(d)->channels * sizeof *prompt;
    d->row = d->prompt;
    d->end = INT_MAX;
    d->frames = calloc(d->most_rows, frame_bytes);
    if (!d->frames) return fail_memory();
    if (d->prompt) memcpy(d->frames, prompt, d->prompt * frame_bytes);
    return UTTER_OK;
}

void dia_generation_free(dia_generation *d)
{
    generation_free(&d->generation);
    dia_guide_free(&d->guide);
    free(d->frames);
}

utter_status dia_add_rows(const dia_generation *d, branch *b, int end)
{
    const dia_config *c = config_of(d);
    while (b->position < end) {
        int32_t ids[DIA_MAX_CHANNELS];
        for (int i = 0; i < c->channels; i++) {
            const int frame = b->position - 1 - c->delays[i];
            ids[i] = frame < 0         ? c->bos
                     : frame < d->end  ? *code_at(d, frame, i)
                     : frame == d->end ? c->eos
                                       : c->pad;
        }
        TRY(dia_add_row(d->network, b, ids));
    }
    return UTTER_OK;
}

static code_run run_before(const dia_generation *d, int frame, int channel)
{
    code_run run = { frame ? *code_at(d, frame - 1, channel) : 0, 0 };
    while (run.length < frame && *code_at(d, frame - 1 - run.length, channel) == run.code)
        run.length++;
    return run;
}

/* Both are [channels][vocabulary]. */
static utter_status draw_row(dia_generation *d, const float *with, const float *without)
{
    const dia_config *c = config_of(d);
    d->row++;
    for (int i = 0; i < c->channels; i++) {
        const int frame = d->row - 1 - c->delays[i], at = i * c->vocabulary;
        if (frame < d->prompt || frame >= d->end) continue;
        distribution choices;
        TRY(dia_guide_filter(&d->guide, i, with + at, without + at, run_before(d, frame, i),
                             &choices));
        const int32_t id =
            sampler_draw(choices, random_key(d->seed, d->number, i), frame - d->prompt);
        *code_at(d, frame, i) = id;

        /* The first channel has no delay, and must leave the others room to catch up. */
        if (id == c->eos || (i == 0 && d->row >= d->most_rows - c->longest_delay)) {
            d->end = frame;
            d->capped = id != c->eos;
        }
    }
    return UTTER_OK;
}

utter_status dia_advance(generation *g, const float *states, float *logits)
{
    (void)states;
    dia_generation *d = (dia_generation *)g;
    const dia_config *c = config_of(d);
    TRY(draw_row(d, logits, logits + (g->branch_count - 1) * c->channels * c->vocabulary));

    const int whole = d->row - c->longest_delay; /* frames that have all their channels */
    if (whole > d->prompt && whole <= d->end) TRY(generation_emit(g, code_at(d, whole - 1, 0)));
    if (MAX(whole, d->prompt) >= d->end) return UTTER_OK;

    const branch *with = &g->branches[WITH_TEXT];
    TRY(dia_add_rows(d, &g->branches[WITH_TEXT], d->row + 1));
    if (g->branch_count == 1) return UTTER_OK;
    return branch_add_row(&g->branches[WITHOUT_TEXT], (const float *)with->x.data,
                          c->decoder.width);
}
