/* Candidates carry their logit in `probability` until weigh() replaces it. Without top-k the whole
 * row is weighed in loops that vectorise, and only the ids that top-p may keep become candidates.
 */
#include "generate/sampler.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

enum {
    BLOCK = 32, /* logits that one vectorised test passes over */
    BINS = 256,
    BIN_SHIFT = 20, /* from a float's bits to eighths of an octave */
};

struct sampler {
    sampler_settings settings;
    size_t vocabulary;
    candidate *candidates, *spare; /* each [vocabulary] */
    float *penalised;              /* [vocabulary] */
    float *weights;                /* [vocabulary], and zeros to the end of a block */
    double block_sums[];           /* of those weights */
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
    const size_t blocks = DIV_UP(vocabulary, BLOCK), padded = blocks * BLOCK;
    sampler *s = malloc(sizeof *s + blocks * sizeof(double) +
                        2 * padded * (sizeof(candidate) + sizeof(float)));
    if (!s) return fail_memory();
    s->settings = *settings;
    s->vocabulary = vocabulary;
    s->candidates = (candidate *)(s->block_sums + blocks);
    s->spare = s->candidates + padded;
    s->penalised = (float *)(s->spare + padded);
    s->weights = s->penalised + padded;
    memset(s->weights + vocabulary, 0, (padded - vocabulary) * sizeof *s->weights);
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

/* ---- Top-k ----------------------------------------------------------------------------------- */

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

/* ---- The whole row --------------------------------------------------------------------------- */

typedef union {
    float value;
    uint32_t bits;
} float_bits;

/* e^x for x <= 0, within two roundings, and 0 below FLT_MIN. A loop over expf() does not vectorise.
 */
static inline float exp_of_negative(float x)
{
    const float rounder = 0x1.8p23f;
    const float_bits octaves = { x * (float)M_LOG2E + rounder }; /* in its last bits */
    const float n = octaves.value - rounder;
    const float r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2, in two parts */
    const float high = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720));
    float_bits y = { 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * high))) };
    y.bits = (y.bits + (octaves.bits << 23)) & -(uint32_t)(x > -87.3f);
    return y.value;
}

static float sum_of_block(const float *weights)
{
    float lanes[4] = { 0 };
    for (int i = 0; i < BLOCK; i += 4)
        for (int lane = 0; lane < 4; lane++)
            lanes[lane] += weights[i + lane];
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

/* Sets s->weights, of which the largest is 1 and those under `least` are 0, and their sums. */
static utter_status weigh_row(sampler *s, const float *logits, float least, double *total)
{
    TRY(select_top(s, logits, 1, &(size_t){ 0 }));
    const float highest = s->candidates->probability, temperature = s->settings.temperature;
    float *weights = s->weights;
    for (size_t id = 0, count = s->vocabulary; id < count; id++) {
        float_bits weight = { exp_of_negative((logits[id] - highest) / temperature) };
        weight.bits &= -(uint32_t)(weight.value >= least);
        weights[id] = weight.value;
    }
    *total = 0;
    for (size_t block = 0; block * BLOCK < s->vocabulary; block++)
        *total += s->block_sums[block] = sum_of_block(weights + block * BLOCK);
    return UTTER_OK;
}

int32_t likeliest_id(const float *logits, int count)
{
    int32_t best = 0;
    for (int32_t start = 0; start < count; start += BLOCK) {
        const int32_t end = start + MIN(BLOCK, count - start);
        if (end - start == BLOCK && !any_above(logits + start, logits[best])) continue;
        for (int32_t id = start; id < end; id++)
            if (logits[id] > logits[best]) best = id;
    }
    return best;
}

double log_sum_exp(const float *logits, int count)
{
    const float highest = logits[likeliest_id(logits, count)];
    double sum = 0;
    int unordered = 0;
    for (int start = 0; start < count; start += BLOCK) {
        float weights[BLOCK] = { 0 };
        for (int i = 0; i < MIN(BLOCK, count - start); i++) {
            weights[i] = exp_of_negative(logits[start + i] - highest);
            unordered += !(logits[start + i] <= highest);
        }
        sum += sum_of_block(weights);
    }
    return unordered ? NAN : highest + log(sum);
}

static uint32_t bin_of(float weight)
{
    return MIN(((float_bits){ 1 }.bits - (float_bits){ weight }.bits) >> BIN_SHIFT, BINS - 1);
}

/* A byte of a number that rises as the logit falls, and is the same for both zeros. */
static size_t radix_digit(candidate c, int shift)
{
    const uint32_t bits = (float_bits){ c.probability + 0.0f }.bits;
    return (bits ^ ((bits >> 31) - 1) >> 1) >> shift & 255;
}

/* Likeliest first. A nucleus may have thousands of ids, for which a heap is ten times as slow. Each
 * pass is stable, so equal logits stay in id order. */
static void radix_sort(candidate *c, candidate *spare, size_t count)
{
    for (int shift = 0; shift < 32; shift += 8) {
        const candidate *from = shift % 16 ? spare : c;
        candidate *to = shift % 16 ? c : spare;
        uint32_t starts[256 + 1] = { 0 };
        for (size_t i = 0; i < count; i++)
            starts[radix_digit(from[i], shift) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[radix_digit(from[i], shift)]++] = from[i];
    }
}

/* Sorts the ids that top-p may keep, which a histogram of mass finds. Gives the others' weight in
 * *dropped. */
static utter_status select_nucleus(sampler *s, const float *logits, size_t *found, double *dropped)
{
    double mass[BINS] = { 0 }, total;
    TRY(weigh_row(s, logits, 0, &total));
    const size_t vocabulary = s->vocabulary;
    for (size_t id = 0; id < vocabulary; id++)
        mass[bin_of(s->weights[id])] += s->weights[id];
    uint32_t last = BINS - 1;
    while (last > 0 && *dropped + mass[last] < (1 - (double)s->settings.top_p) * total)
        *dropped += mass[last--];

    size_t count = 0;
    for (size_t id = 0; id < vocabulary; id++) { /* with no branch, which would be mispredicted */
        s->candidates[count] = (candidate){ (int32_t)id, logits[id] };
        count += bin_of(s->weights[id]) <= last;
    }
    radix_sort(s->candidates, s->spare, count);
    *found = count;
    return UTTER_OK;
}

/* ---- Distributions --------------------------------------------------------------------------- */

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

/* Turns logits into weights, of which the largest is 1, and returns their sum. */
static double weigh(candidate *c, size_t count, float highest, float temperature)
{
    for (size_t i = 0; i < count; i++)
        c[i].probability = expf((c[i].probability - highest) / temperature);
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
    double dropped = 0;
    logits = penalise(s, logits, history, history_count);
    TRY(top_p < 1 && !top_k ? select_nucleus(s, logits, &count, &dropped)
                            : select_top(s, logits, top_k ? top_k : s->vocabulary, &count));
    if (top_k) sort(c, count);

    double sum = weigh(c, count, highest_logit(c, count), s->settings.temperature);
    if (top_p < 1) count = keep_nucleus(c, count, top_p * (sum + dropped), &sum);
    if (s->settings.min_p > 0) count = keep_likely(c, count, s->settings.min_p, &sum);
    out->count = normalise(c, count, sum);
    return UTTER_OK;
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

/* ---- Draws ----------------------------------------------------------------------------------- */

static double uniform(uint64_t key, uint64_t index)
{
    return (double)(random_key(key, index, 0) >> 11) * 0x1p-53;
}

int32_t sampler_draw(distribution d, uint64_t key, uint64_t index)
{
    /* Rounding leaves the sum a little off 1, which must not fall to the last candidate. */
    double left = 0;
    for (size_t i = 0; i < d.count; i++)
        left += d.at[i].probability;
    left *= uniform(key, index);

    size_t i = 0;
    while (i + 1 < d.count && (left -= d.at[i].probability) >= 0)
        i++;
    return d.at[i].id;
}

/* Finds the block, and then the id, in which the weights' running sum passes `left`. Rounding may
 * take the search past the last of them that has any weight, which is then the answer. */
static int32_t find_in_row(const sampler *s, double left)
{
    size_t block = 0, id = 0;
    double within = 0;
    for (size_t i = 0; left >= 0 && i * BLOCK < s->vocabulary; left -= s->block_sums[i++])
        if (s->block_sums[i] > 0) block = i, within = left;
    for (size_t i = block * BLOCK; within >= 0 && i < (block + 1) * BLOCK;
         within -= s->weights[i++])
        if (s->weights[i] > 0) id = i;
    return (int32_t)id;
}

utter_status sampler_choose(sampler *s, const float *logits, const int32_t *history,
                            size_t history_count, uint64_t key, int32_t *id)
{
    if (s->settings.top_k || s->settings.top_p < 1) {
        distribution d;
        TRY(sampler_filter(s, logits, history, history_count, &d));
        *id = sampler_draw(d, key, history_count);
        return UTTER_OK;
    }
    double total;
    TRY(weigh_row(s, penalise(s, logits, history, history_count), s->settings.min_p, &total));
    *id = find_in_row(s, total * uniform(key, history_count));
    return UTTER_OK;
}
