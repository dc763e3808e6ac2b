#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "support/reference.h"
#include "support/support.h"

#include "base/random.h"
#include "generate/sampler.h"

enum { MOST_IDS = 700 };

/* An f32 exponent of up to 88 is off by two roundings, and the result by as much in proportion. */
#define RELATIVE_ERROR (100 * FLT_EPSILON)

static const sampler_settings PLAIN = { .temperature = 1, .top_p = 1, .repeat_penalty = 1 };

typedef struct {
    sampler_settings settings;
    size_t vocabulary, history_count;
    float logits[MOST_IDS];
    int32_t history[64];
} example;

/* Checks what the header promises of any distribution, and spreads it out by id. */
static void run(const example *e, double by_id[MOST_IDS])
{
    sampler *s;
    distribution d;
    assert_ok(sampler_create(e->vocabulary, &e->settings, &s));
    assert_ok(
        sampler_filter(s, (float[MOST_IDS]){ 9, 8, 7 }, (int32_t[]){ 0 }, 1, &d)); /* no trace */
    assert_ok(sampler_filter(s, e->logits, e->history, e->history_count, &d));

    const bool ranked = e->settings.top_k || e->settings.top_p < 1;
    double sum = 0;
    for (size_t id = 0; id < MOST_IDS; id++)
        by_id[id] = 0;
    for (size_t i = 0; i < d.count; i++) {
        const candidate c = d.at[i];
        require((size_t)c.id < e->vocabulary && c.probability > 0 && by_id[c.id] == 0);
        if (i) require(ranked ? c.probability <= d.at[i - 1].probability : c.id > d.at[i - 1].id);
        sum += by_id[c.id] = c.probability;
    }
    require(fabs(sum - 1) <= FLT_EPSILON);
    sampler_free(s);
}

static bool is_close(double got, double want)
{
    return want == 0 ? got == 0 : fabs(got - want) <= RELATIVE_ERROR * want + FLT_MIN;
}

static int by_rank(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    return a->probability == b->probability  ? a->id - b->id
           : a->probability > b->probability ? -1
                                             : 1;
}

/* The header's steps, one after the other. False if top-p falls where rounding decides it. */
static bool define(const example *e, double by_id[MOST_IDS])
{
    const sampler_settings *s = &e->settings;
    candidate c[MOST_IDS] = { 0 };
    for (size_t id = 0; id < e->vocabulary; id++) {
        bool recent = false;
        for (size_t back = 1; back <= MIN(s->repeat_window, e->history_count); back++)
            recent |= e->history[e->history_count - back] == (int32_t)id;
        const float x = e->logits[id], penalty = recent ? s->repeat_penalty : 1;
        c[id] = (candidate){ (int32_t)id, x > 0 ? x / penalty : x * penalty };
    }
    qsort(c, e->vocabulary, sizeof *c, by_rank);
    if (s->temperature == 0) {
        by_id[c[0].id] = 1;
        return true;
    }

    const size_t count = s->top_k ? MIN(s->top_k, e->vocabulary) : e->vocabulary;
    double weights[MOST_IDS], total = 0, mass = 0;
    for (size_t i = 0; i < count; i++)
        total += weights[i] = exp(((double)c[i].probability - c[0].probability) / s->temperature);
    size_t kept = 0;
    while (kept < count && (s->top_p == 1 || kept == 0 || mass < s->top_p * total)) {
        mass += weights[kept++];
        if (s->top_p < 1 && fabs(mass / total - s->top_p) < RELATIVE_ERROR) return false;
    }
    for (size_t i = 0; i < kept; i++)
        by_id[c[i].id] = weights[i] / mass;
    return true;
}

#define PICK(random, ...)                                                                          \
    ((const float[]){ __VA_ARGS__ }[test_random(random) % COUNT_OF(((float[]){ __VA_ARGS__ }))])

static example draw_example(uint64_t *random)
{
    example e = { .vocabulary = (size_t)test_random_between(random, 1, MOST_IDS) };
    if (test_random(random) % 2) e.vocabulary = 1 + e.vocabulary % 70;
    e.settings.temperature = PICK(random, 0, 0.1f, 0.8f, 1, 3);
    e.settings.top_k = (size_t)PICK(random, 0, 0, 0, 1, 2, 7, 32, 40, 333, 100000);
    e.settings.top_p = PICK(random, 1, 1, 0, 0.31f, 0.77f, 0.951f, 0.9991f);
    e.settings.repeat_penalty = PICK(random, 1, 0.5f, 1.02f, 2);
    e.settings.repeat_window = (size_t)PICK(random, 0, 1, 10, 1000);
    e.history_count = (size_t)test_random_between(random, 0, COUNT_OF(e.history));
    for (size_t i = 0; i < e.history_count; i++)
        e.history[i] = test_random_between(random, -2, (int)e.vocabulary + 1);

    /* Pythia's logits share a large offset. A coarse grid makes ties, and a slope sorted rows. */
    const float offset = PICK(random, 0, 0, -30, 1000), spread = PICK(random, 0.01f, 3, 20);
    const float grid = PICK(random, 1, 4096), slope = PICK(random, 0, 0, 0.05f, -0.05f);
    const float banned = PICK(random, -1, -1, -0.5f, 0.95f);
    for (size_t id = 0; id < e.vocabulary; id++) {
        const float x = offset + slope * (float)id + spread * test_random_float(random);
        e.logits[id] = test_random_float(random) < banned ? -INFINITY : roundf(x * grid) / grid;
    }
    e.logits[test_random_between(random, 0, (int)e.vocabulary - 1)] = offset;
    return e;
}

static void follows_the_definition(void **state)
{
    (void)state;
    enum { EXAMPLES = 6000 };
    uint64_t random = 1;
    int compared = 0;
    for (int i = 0; i < EXAMPLES; i++) {
        const example e = draw_example(&random);
        double want[MOST_IDS] = { 0 }, got[MOST_IDS];
        run(&e, got);
        if (!define(&e, want)) continue;
        compared++;
        for (size_t id = 0; id < e.vocabulary; id++)
            if (!is_close(got[id], want[id]))
                fail_test("example %d, id %zu: %g, not %g", i, id, got[id], want[id]);
    }
    require(compared > EXAMPLES * 9 / 10);
}

/* The two can differ only where a draw falls within rounding of the border between two ids. */
static void choosing_is_filtering_and_drawing(void **state)
{
    (void)state;
    enum { EXAMPLES = 2000, DRAWS = 10 };
    uint64_t random = 2;
    for (int i = 0; i < EXAMPLES; i++) {
        example e = draw_example(&random);
        if (i % 4) e.settings.top_k = 0, e.settings.top_p = 1;
        e.settings.min_p = PICK(&random, 0, 0, 0.05f, 1);
        sampler *s;
        assert_ok(sampler_create(e.vocabulary, &e.settings, &s));
        for (uint64_t key = 0; key < DRAWS; key++) {
            distribution d;
            int32_t id;
            assert_ok(sampler_choose(s, e.logits, e.history, e.history_count, key, &id));
            assert_ok(sampler_filter(s, e.logits, e.history, e.history_count, &d));
            if (id != sampler_draw(d, key, e.history_count)) fail_test("example %d differs", i);
        }
        sampler_free(s);
    }
}

static void a_row_s_total_and_likeliest_id_follow_their_definitions(void **state)
{
    (void)state;
    uint64_t random = 3;
    for (int i = 0; i < 1000; i++) {
        example e = draw_example(&random);
        const int count = (int)e.vocabulary;
        int best = 0;
        double sum = 0;
        for (int id = 0; id < count; id++)
            if (e.logits[id] > e.logits[best]) best = id;
        for (int id = 0; id < count; id++)
            sum += exp((double)e.logits[id] - e.logits[best]);
        assert_int_equal(likeliest_id(e.logits, count), best);
        /* The exponential has two roundings, and a block's sum nine, each of half an epsilon. */
        require(fabs(log_sum_exp(e.logits, count) - e.logits[best] - log(sum)) < 6 * FLT_EPSILON);
        e.logits[test_random_between(&random, 0, count - 1)] = i % 2 ? NAN : INFINITY;
        require(isnan(log_sum_exp(e.logits, count)));
    }
    require(log_sum_exp((float[]){ -INFINITY, -INFINITY }, 2) == -INFINITY);
}

static void agrees_with_transformers(void **state)
{
    (void)state;
    const reference logits = reference_stage("nn", "sampler", "logits");
    const reference history = reference_stage("nn", "sampler", "history");
    const reference settings = reference_stage("nn", "sampler", "settings");
    const reference want = reference_stage("nn", "sampler", "probabilities");
    example e = { .vocabulary = logits.count, .history_count = history.count };
    for (size_t id = 0; id < logits.count; id++)
        e.logits[id] = logits.values[id];
    for (size_t i = 0; i < history.count; i++)
        e.history[i] = (int32_t)history.values[i];

    for (size_t row = 0; row < settings.rows; row++) {
        const float *s = settings.values + row * settings.columns;
        e.settings = (sampler_settings){ s[0], (size_t)s[1], s[2], s[3], SIZE_MAX, 0 };
        double got[MOST_IDS];
        run(&e, got);
        for (size_t id = 0; id < want.columns; id++)
            if (!is_close(got[id], want.values[row * want.columns + id]))
                fail_test("case %zu differs at id %zu", row, id);
    }
}

static void ties_go_to_the_lower_id(void **state)
{
    (void)state;
    const float logits[100] = { [3] = 1, [40] = 1, [41] = 1, [99] = 1 };
    const struct {
        float temperature, top_p;
        size_t top_k, count;
    } cases[] = {
        { 0, 1, 0, 1 }, { 1, 1, 3, 3 }, { 1, 1, 6, 6 }, { 1, 0.5f, 4, 2 }, { 1, 0.115f, 0, 6 }
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        const sampler_settings settings = {
            cases[c].temperature, cases[c].top_k, cases[c].top_p, 1, 0, 0
        };
        sampler *s;
        distribution d;
        assert_ok(sampler_create(COUNT_OF(logits), &settings, &s));
        assert_ok(sampler_filter(s, logits, NULL, 0, &d));
        assert_int_equal(d.count, cases[c].count);
        for (size_t i = 0; i < d.count; i++)
            assert_int_equal(d.at[i].id, ((int32_t[]){ 3, 40, 41, 99, 0, 1 })[i]);
        sampler_free(s);
    }
}

static void survives_extremes(void **state)
{
    (void)state;
    double got[MOST_IDS];
    example e = { PLAIN, 3, 3, { -FLT_MAX, FLT_MAX, -INFINITY }, { 0, 1, 2 } };
    e.settings.repeat_window = 3;
    const float extremes[] = { FLT_TRUE_MIN, 1, FLT_MAX };
    for (size_t i = 0; i < 2 * 3 * 3; i++) {
        e.settings.top_p = i % 2 ? 1 : 0.9f;
        e.settings.temperature = extremes[i / 2 % 3];
        e.settings.repeat_penalty = extremes[i / 6];
        run(&e, got);
        require(got[1] >= got[0] && got[2] == 0);
    }

    e.logits[1] = -INFINITY; /* A penalty does not ban the one id that is left. */
    run(&e, got);
    require(got[0] == 1);
}

static void refuses_bad_logits(void **state)
{
    (void)state;
    const sampler_settings greedy = { 0, 0, 1, 1, 0, 0 }, top_k = { 1, 5, 0.5f, 2, 9, 0 };
    const sampler_settings top_p = { 1, 0, 0.5f, 1, 0, 0 };
    const sampler_settings *all[] = { &PLAIN, &greedy, &top_k, &top_p };
    for (size_t c = 0; c < COUNT_OF(all); c++) {
        float logits[70];
        sampler *s;
        distribution d;
        assert_ok(sampler_create(COUNT_OF(logits), all[c], &s));
        for (int32_t id = 0; id < (int32_t)COUNT_OF(logits); id++)
            logits[id] = -(float)id;
        for (int32_t id = 0; id < (int32_t)COUNT_OF(logits); id++) {
            logits[id] = NAN;
            assert_fails(sampler_filter(s, logits, &id, 1, &d), UTTER_EFORMAT, "NaN");
            assert_fails(sampler_choose(s, logits, &id, 1, 0, &(int32_t){ 0 }), UTTER_EFORMAT,
                         "NaN");
            logits[id] = INFINITY;
            assert_fails(sampler_filter(s, logits, &id, 1, &d), UTTER_EFORMAT, "infinite");
            logits[id] = -(float)id;
        }
        for (size_t id = 0; id < COUNT_OF(logits); id++)
            logits[id] = -INFINITY;
        assert_fails(sampler_filter(s, logits, &(int32_t){ 0 }, 1, &d), UTTER_EINVAL, "banned");
        sampler_free(s);
    }
}

static void refuses_bad_settings(void **state)
{
    (void)state;
    const struct {
        sampler_settings settings;
        const char *words;
    } cases[] = {
        { { -1, 0, 1, 1, 0, 0 }, "temperature" },   { { NAN, 0, 1, 1, 0, 0 }, "temperature" },
        { { 1, 0, 1.01f, 1, 0, 0 }, "top-p" },      { { 1, 0, -0.1f, 1, 0, 0 }, "top-p" },
        { { 1, 0, NAN, 1, 0, 0 }, "top-p" },        { { 1, 0, 1, 0, 0, 0 }, "penalty" },
        { { 1, 0, 1, INFINITY, 0, 0 }, "penalty" }, { { 1, 0, 1, 1, 0, 2 }, "min-p" },
    };
    sampler *s;
    for (size_t c = 0; c < COUNT_OF(cases); c++)
        assert_fails(sampler_create(9, &cases[c].settings, &s), UTTER_EINVAL, cases[c].words);
    assert_fails(sampler_create(0, &PLAIN, &s), UTTER_EINVAL, "vocabulary");
    assert_null(s);
}

/* Pairs of draws, so that one which depended on the draw before, or ignored its key, would show. */
static void draws_in_proportion(void **state)
{
    (void)state;
    enum { PAIRS = 100000 };
    const candidate c[] = { { 2, 0.6f }, { 0, 0.3f }, { 3, 0.09f }, { 1, 0.01f } };
    const distribution d = { c, COUNT_OF(c) };
    const uint64_t key = random_key(7, 0, 0), other = random_key(8, 0, 0);
    for (int across_keys = 0; across_keys < 2; across_keys++) {
        int counts[COUNT_OF(c)][COUNT_OF(c)] = { 0 };
        for (uint64_t i = 0; i < 2 * PAIRS; i += 2) {
            const int32_t first = sampler_draw(d, key, i);
            assert_int_equal(first, sampler_draw(d, key, i));
            counts[first][across_keys ? sampler_draw(d, other, i) : sampler_draw(d, key, i + 1)]++;
        }
        double chi_squared = 0;
        for (size_t i = 0; i < d.count; i++)
            for (size_t k = 0; k < d.count; k++) {
                const double expected = (double)PAIRS * c[i].probability * c[k].probability;
                chi_squared += pow(counts[c[i].id][c[k].id] - expected, 2) / expected;
            }
        require(chi_squared < 37.7); /* the 0.1% point for 15 degrees of freedom */
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_definition),
        cmocka_unit_test(agrees_with_transformers),
        cmocka_unit_test(ties_go_to_the_lower_id),
        cmocka_unit_test(survives_extremes),
        cmocka_unit_test(refuses_bad_logits),
        cmocka_unit_test(refuses_bad_settings),
        cmocka_unit_test(draws_in_proportion),
        cmocka_unit_test(a_row_s_total_and_likeliest_id_follow_their_definitions),
        cmocka_unit_test(choosing_is_filtering_and_drawing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
