/* Candidates carry their logit in `probability` until weigh() replaces it. Nothing sorts the whole
 * row unless the whole row is asked for. */
#include "generate/sampler.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

enum {
    BLOCK = 32, /* logits that one vectorised test passes over */
    BINS = 256,
    BINS_PER_NAT = 8,
};

struct sampler {
    sampler_settings settings;
    size_t vocabulary;
    float *penalised;       /* [vocabulary] */
    candidate candidates[]; /* [vocabulary] */
};

static utter_status check_settings(size_t vocabulary, const sampler_settings *settings)
{
    if (vocabulary < 1 || vocabulary > INT32_MAX)
        return fail(UTTER_EINVAL, "cannot sample from a vocabulary of %zu; check the model",
                    vocabulary);
    if (!isfinite(settings->temperature) || settings->temperature < 0)
        return fail(UTTER_EINVAL, "the temperature is %g; use 0 or more", settings->temperature);
    if (!(settings->top_p >= 0 && settings->top_p <= 1))
        return fail(UTTER_EINVAL, "top-p is %g; use 0 to 1", settings->top_p);
    if (!(settings->min_p >= 0 && settings->min_p <= 1))
        return fail(UTTER_EINVAL, "min-p is %g; use 0 to 1", settings->min_p);
    if (!isfinite(settings->repeat_penalty) || settings->repeat_penalty <= 0)
        return fail(UTTER_EINVAL, "the repetition penalty is %g; use more than 0, or 1 for none",
                    settings->repeat_penalty);
    return UTTER_OK;
}

utter_status sampler_create(size_t vocabulary, const sampler_settings *settings, sampler **out)
{
    *out = NULL;
    TRY(check_settings(vocabulary, settings));
    sampler *s = malloc(sizeof *s + vocabulary * (sizeof(candidate) + sizeof(float)));
    if (!s) return fail_memory();
    s->settings = *settings;
    s->vocabulary = vocabulary;
    s->penalised = (float *)(s->candidates + vocabulary);
    if (settings->temperature == 0) { /* Greedy decoding is top-1, at any temperature. */
        s->settings.top_k = 1;
        s->settings.temperature = 1;
    }
    *out = s;
    return UTTER_OK;
}

void sampler_free(sampler *s)
{
    free(s);
}

/* Reading from the caller's row penalises an id once, however often it recurs. */
static const float *penalise(sampler *s, const float *logits, const int32_t *history, size_t count)
{
    const float penalty = s->settings.repeat_penalty;
    const size_t recent = MIN(count, s->settings.repeat_window);
    if (penalty == 1 || recent == 0) return logits;

    memcpy(s->penalised, logits, s->vocabulary * sizeof *logits);
    for (size_t i = count - recent; i < count; i++) {
        const size_t id = (size_t)history[i];
        if (id >= s->vocabulary || !isfinite(logits[id])) continue;
        const float x = logits[id];
        s->penalised[id] = x > 0 ? MIN(x / penalty, FLT_MAX) : MAX(x * penalty, -FLT_MAX);
    }
    return s->penalised;
}

static bool ranks_below(candidate a, candidate b)
{
    return a.probability < b.probability || (a.probability == b.probability && a.id > b.id);
}

/* Puts c into the hole at `at` of a heap whose root ranks lowest. */
static void sift_down(candidate *heap, size_t count, size_t at, candidate c)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && ranks_below(heap[child + 1], heap[child]);
        if (!ranks_below(heap[child], c)) break;
        heap[at] = heap[child];
    }
    heap[at] = c;
}

static void make_heap(candidate *c, size_t count)
{
    for (size_t i = count / 2; i-- > 0;)
        sift_down(c, count, i, c[i]);
}

/* Heapsort, likeliest first. qsort() would allocate. */
static void sort(candidate *c, size_t count)
{
    make_heap(c, count);
    while (count-- > 1) {
        const candidate last = c[count];
        c[count] = c[0];
        sift_down(c, count, 0, last);
    }
}

/* NaN counts as above. */
static bool any_above(const float *block, float bar)
{
    int below = 0;
    for (int i = 0; i < BLOCK; i++)
        below += block[i] <= bar;
    return below < BLOCK;
}

/* Finds the k highest logits that are not banned, in id order if there are no more than k. */
static utter_status select_top(sampler *s, const float *logits, size_t k, size_t *found)
{
    candidate *top = s->candidates;
    size_t count = 0;
    float bar = -INFINITY; /* A later id must exceed this logit. */
    for (size_t start = 0; start < s->vocabulary; start += BLOCK) {
        const size_t end = MIN(start + BLOCK, s->vocabulary);
        if (end - start == BLOCK && !any_above(logits + start, bar)) continue;

        for (size_t id = start; id < end; id++) {
            const candidate c = { (int32_t)id, logits[id] };
            if (c.probability <= bar) continue;
            if (!isfinite(c.probability))
                return fail(UTTER_EFORMAT,
                            "the logit of token %zu is %s; the weights may be damaged, so download "
                            "them again",
                            id, isnan(c.probability) ? "NaN" : "infinite");
            if (count < k) {
                top[count++] = c;
                continue;
            }
            if (bar == -INFINITY) make_heap(top, k);
            if (ranks_below(top[0], c)) sift_down(top, k, 0, c);
            bar = top[0].probability;
        }
    }
    *found = count;
    return count ? UTTER_OK : fail(UTTER_EINVAL, "every token is banned; allow at least one");
}

utter_status sampler_shortlist(sampler *s, size_t k, const float *ranks, float *logits)
{
    size_t count;
    TRY(select_top(s, ranks, MIN(k, s->vocabulary), &count));
    memcpy(s->penalised, logits, s->vocabulary * sizeof *logits);
    for (size_t id = 0; id < s->vocabulary; id++)
        logits[id] = -INFINITY;
    for (const candidate *c = s->candidates; c < s->candidates + count; c++)
        logits[c->id] = s->penalised[c->id];
    return UTTER_OK;
}

/* Several running maxima, since one would wait for each comparison before the next. */
static float highest_logit(const candidate *c, size_t count)
{
    enum { LANES = 4 };
    float highest[LANES] = { -INFINITY, -INFINITY, -INFINITY, -INFINITY };
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            highest[lane] = MAX(highest[lane], c[i + lane].probability);
    for (; i < count; i++)
        highest[0] = MAX(highest[0], c[i].probability);
    return MAX(MAX(highest[0], highest[1]), MAX(highest[2], highest[3]));
}

/* How far a candidate lies below the likeliest, in nats. */
static float nats_below(candidate c, float highest, float temperature)
{
    return (highest - c.probability) / temperature;
}

static int bin_of(float nats)
{
    return (int)MIN(nats * BINS_PER_NAT, BINS - 1);
}

/* Drops most of what top-p will drop, by a histogram of mass, so that little is left to sort.
 * Returns the new count, and the dropped candidates' weight in *dropped. */
static size_t drop_tail(sampler *s, size_t count, float highest, double *dropped)
{
    candidate *c = s->candidates;
    const float temperature = s->settings.temperature;
    double mass[BINS] = { 0 }, total = 0;
    for (size_t i = 0; i < count; i++) {
        const float nats = nats_below(c[i], highest, temperature), weight = expf(-nats);
        mass[bin_of(nats)] += weight;
        total += weight;
    }

    int last = BINS - 1;
    while (last > 0 && *dropped + mass[last] < (1 - (double)s->settings.top_p) * total)
        *dropped += mass[last--];

    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (bin_of(nats_below(c[i], highest, temperature)) <= last) c[kept++] = c[i];
    return kept;
}

/* Turns logits into weights, of which the largest is 1, and returns their sum. */
static double weigh(candidate *c, size_t count, float highest, float temperature)
{
    for (size_t i = 0; i < count; i++)
        c[i].probability = expf(-nats_below(c[i], highest, temperature));
    double sum = 0; /* In the loop above, it would go through memory at each call. */
    for (size_t i = 0; i < count; i++)
        sum += c[i].probability;
    return sum;
}

/* Keeps the fewest leading candidates that weigh `least`, and gives their weight in *sum. */
static size_t keep_nucleus(const candidate *c, size_t count, double least, double *sum)
{
    size_t kept = 0;
    *sum = 0;
    do
        *sum += c[kept++].probability;
    while (kept < count && *sum < least);
    return kept;
}

/* The likeliest candidate weighs 1. Gives the weight of those that stay in *sum. */
static size_t keep_likely(candidate *c, size_t count, float least, double *sum)
{
    size_t kept = 0;
    *sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (c[i].probability < least) continue;
        *sum += c[i].probability;
        c[kept++] = c[i];
    }
    return kept;
}

static size_t normalise(candidate *c, size_t count, double sum)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const float probability = (float)(c[i].probability / sum);
        if (probability >= FLT_MIN) c[kept++] = (candidate){ c[i].id, probability };
    }
    return kept;
}

utter_status sampler_filter(sampler *s, const float *logits, const int32_t *history,
                            size_t history_count, distribution *out)
{
    const size_t top_k = s->settings.top_k;
    const float top_p = s->settings.top_p;
    candidate *c = s->candidates;
    *out = (distribution){ c, 0 };

    size_t count;
    logits = penalise(s, logits, history, history_count);
    TRY(select_top(s, logits, top_k ? top_k : s->vocabulary, &count));

    const float highest = highest_logit(c, count);
    double dropped = 0;
    if (top_p < 1) count = drop_tail(s, count, highest, &dropped);
    if (top_p < 1 || top_k) sort(c, count);

    double sum = weigh(c, count, highest, s->settings.temperature);
    if (top_p < 1) count = keep_nucleus(c, count, top_p * (sum + dropped), &sum);
    if (s->settings.min_p > 0) count = keep_likely(c, count, s->settings.min_p, &sum);
    out->count = normalise(c, count, sum);
    return UTTER_OK;
}

int32_t likeliest_id(const float *logits, int count)
{
    int32_t best = 0;
    for (int32_t id = 1; id < count; id++)
        if (logits[id] > logits[best]) best = id;
    return best;
}

candidate sampler_likeliest(distribution d)
{
    candidate best = d.at[0];
    for (size_t i = 1; i < d.count; i++)
        if (d.at[i].probability > best.probability) best = d.at[i];
    return best;
}

void sampler_reheat(sampler *s, float temperature, distribution *d)
{
    if (temperature == 1) return;
    candidate *c = s->candidates;
    for (size_t i = 0; i < d->count; i++)
        c[i].probability = logf(c[i].probability);
    d->count = normalise(c, d->count, weigh(c, d->count, highest_logit(c, d->count), temperature));
}

int32_t sampler_draw(distribution d, uint64_t key, uint64_t index)
{
    /* Rounding leaves the sum a little off 1, which must not fall to the last candidate. */
    double left = 0;
    for (size_t i = 0; i < d.count; i++)
        left += d.at[i].probability;
    left *= (double)(random_key(key, index, 0) >> 11) * 0x1p-53;

    size_t i = 0;
    while (i + 1 < d.count && (left -= d.at[i].probability) >= 0)
        i++;
    return d.at[i].id;
}
