#include "models/valle/choice.h"

#include <float.h>

enum { FEWEST_AFTER_MIN_P = 32 };

static void add_moments(moments *m, const float *values, size_t count)
{
    m->count += (double)count;
    for (size_t i = 0; i < count; i++) {
        m->sum += values[i];
        m->squares += (double)values[i] * values[i];
    }
}

static double deviation(const moments *m)
{
    return sqrt(fmax(0, m->squares - m->sum * m->sum / m->count) / (m->count - 1));
}

void valle_apply_guide(valle_guide *g, float *logits, size_t count)
{
    if (!valle_guides(g)) return;
    const float *unguided = logits + count;
    add_moments(&g->plain, logits, count);
    for (size_t i = 0; i < count; i++)
        logits[i] = unguided[i] + (logits[i] - unguided[i]) * g->strength;
    add_moments(&g->guided, logits, count);

    const double spread = deviation(&g->guided),
                 ratio = spread > 0 ? deviation(&g->plain) / spread : 1;
    const float factor = (float)(g->rescale * ratio + (1 - g->rescale));
    for (size_t i = 0; i < count; i++)
        logits[i] *= factor;
}

void valle_penalise_repeats(const valle_filters *f, valle_frames all, int seen, int level,
                            float *logits)
{
    for (int t = 0; f->repetition_penalty != 1 && t < seen; t++) {
        float *logit = &logits[all.codes[t * VALLE_LEVELS + level]];
        const float distance =
            f->repetition_decay == 0 ? 1 : powf((float)(all.count - t), f->repetition_decay);
        *logit = fmaxf(-FLT_MAX, fminf(*logit / (f->repetition_penalty * distance), FLT_MAX));
    }
}

utter_status valle_chooser_init(valle_chooser *c, const valle_filters *filters)
{
    *c = (valle_chooser){ .filters = *filters };
    const sampler_settings settings = { 1, filters->top_k, filters->top_p, .repeat_penalty = 1 };
    TRY(sampler_create(VALLE_CODES, &settings, &c->samplers[0]));
    return sampler_create(VALLE_CODES + 1, &settings, &c->samplers[1]);
}

void valle_chooser_free(valle_chooser *c)
{
    sampler_free(c->samplers[0]);
    sampler_free(c->samplers[1]);
}

static int count_within(const float *logits, int count, double distance)
{
    float highest = -INFINITY;
    for (int i = 0; i < count; i++)
        highest = MAX(highest, logits[i]);
    int within = 0;
    for (int i = 0; i < count; i++)
        within += logits[i] >= highest - distance;
    return within;
}

/* How many of the likeliest the two filters by distance leave. */
static int count_survivors(const valle_filters *f, const float *logits, int count)
{
    int left = count;
    if (f->min_p > 0) left = MAX(FEWEST_AFTER_MIN_P, count_within(logits, count, -logf(f->min_p)));
    if (!f->top_sigma) return left;
    moments all = { 0 };
    add_moments(&all, logits, count);
    return MIN(left, MAX(1, count_within(logits, count, deviation(&all))));
}

utter_status valle_choose(valle_chooser *c, float *logits, int count, valle_draw draw,
                          candidate *out)
{
    sampler *s = c->samplers[count - VALLE_CODES];
    const int survivors = count_survivors(&c->filters, logits, count);
    if (survivors < count) TRY(sampler_shortlist(s, survivors, logits, logits));
    distribution d;
    TRY(sampler_filter(s, logits, NULL, 0, &d));
    *out = sampler_likeliest(d);
    if (draw.temperature == 0) return UTTER_OK;
    sampler_reheat(s, draw.temperature, &d);
    out->id = sampler_draw(d, draw.key, draw.index);
    return UTTER_OK;
}
