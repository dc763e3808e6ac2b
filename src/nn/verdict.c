/* The search starts from the fastest mix. While the probe's error is over the limit, it finds a
 * stage to blame and moves that stage to a safer type. A stage's share of the error is what the
 * error loses when that stage alone runs in f32. */
#include "nn/verdict.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "nn/trial.h"

/* Raise this when a probe, a stage's candidates, the search or a type's rounding changes. */
enum { VERDICT_VERSION = 2 };

/* `auto` promises a KL under 0.01, or 30 dB. A probe is short, so it must do better. */
#define PROBE_KL 0.005
#define PROBE_DECIBELS 35

/* An error of this many times the limit points to a few stages, and not to all alike. */
#define FAR_OVER 3

/* Stands for the error of a run that failed, or gave no numbers. */
#define RUINED 1e6

typedef struct {
    mix mix;
    double error; /* NaN if nothing was measured */
} verdict;

typedef struct {
    const measured_network *network;
    void *model;
    trial *trial;
    buffer input;
    probe_output exact;
    double limit, error;
    double shares[MOST_STAGES]; /* of `error`; NaN until measured */
} search;

/* ---- Measuring ------------------------------------------------------------------------------- */

/* Whether a failure comes from the network's numbers, such as a key too large for fp16. */
static bool is_numeric(utter_status status)
{
    return status == UTTER_EFORMAT || status == UTTER_ELIMIT;
}

static utter_status run_probe(search *s, stage_set exact, probe_output *out)
{
    trial_set_exact(s->trial, exact);
    TRY(s->network->probe(s->model, &s->input, out));
    return fidelity_analyse(s->network->output, out);
}

static utter_status measure(search *s, stage_set exact, double *error)
{
    probe_output out = { .width = 1 };
    const utter_status status = run_probe(s, exact, &out);
    *error = RUINED;
    if (status == UTTER_OK)
        *error = fmin(RUINED, fidelity_error(s->network->output, &s->exact, &out));
    buffer_free(&out.values);
    return is_numeric(status) ? UTTER_OK : status;
}

static utter_status prepare_input(search *s, stage_set exact)
{
    trial_set_exact(s->trial, exact);
    buffer_set_size(&s->input, 0);
    return s->network->prepare ? s->network->prepare(s->model, &s->input) : UTTER_OK;
}

/* Leaves s->error at NaN if the network cannot run its probe even in f32. */
static utter_status run_reference(search *s)
{
    utter_status status = prepare_input(s, s->trial->switches);
    if (is_numeric(status)) status = prepare_input(s, ALL_STAGES);
    if (status == UTTER_OK) status = run_probe(s, ALL_STAGES, &s->exact);
    if (status == UTTER_OK && fidelity_error(s->network->output, &s->exact, &s->exact) == 0)
        s->error = 0;
    return is_numeric(status) ? UTTER_OK : status;
}

/* ---- Searching ------------------------------------------------------------------------------- */

/* The stages that have a safer type, and now run in one of these. A switch counts as 8 bits. */
static stage_set stages_in(const trial *t, type_set types)
{
    stage_set found = 0;
    for (int stage = 0; stage < t->mix.count; stage++) {
        const type_set own = t->switches & STAGE_BIT(stage) ? IN_Q8 : trial_types(t, stage);
        if (own & types && trial_safer(t, stage)) found |= STAGE_BIT(stage);
    }
    return found;
}

/* The stage of a set whose step costs least; -1 if the set is empty. */
static int cheapest_stage(const trial *t, stage_set among, double *cost)
{
    int cheapest = -1;
    for (int stage = 0; stage < t->mix.count; stage++) {
        if (!(among & STAGE_BIT(stage))) continue;
        const double own = trial_step_cost(t, stage);
        if (cheapest < 0 || own < *cost) cheapest = stage, *cost = own;
    }
    return cheapest;
}

/* A stage that alone is over the limit, and has most of the error, must go back at any cost. */
static bool dominates(const search *s, int stage)
{
    return s->shares[stage] > MAX(s->limit, s->error / 2);
}

/* 16 bits are far more exact than 8, so they are suspected only when no 8 bits are left. */
static stage_set suspects(const search *s)
{
    const stage_set all = stages_in(s->trial, ~0u), coarse = stages_in(s->trial, IN_Q8 | IN_INT8);
    for (int stage = 0; stage < MOST_STAGES; stage++)
        if (all & STAGE_BIT(stage) && dominates(s, stage) && s->error > FAR_OVER * s->limit)
            return STAGE_BIT(stage);
    return coarse ? coarse : all;
}

/* Chooses the stage that has the most error for the cost of its step, or -1 if all are at their
 * safest. Each share takes a run, so the dearer stages are spared once the cheaper ones explain the
 * excess. Near the limit, any stage in int8 has a fair share, so taking its step is the quicker
 * way to measure it. */
static utter_status blame(search *s, int *blamed)
{
    const stage_set unmeasured = s->error < FAR_OVER * s->limit ? stages_in(s->trial, IN_INT8) : 0;
    double explained = 0, best = -INFINITY, cost = 1;
    *blamed = -1;
    stage_set left = suspects(s);
    for (int stage; (stage = cheapest_stage(s->trial, left, &cost)) >= 0;
         left ^= STAGE_BIT(stage)) {
        double *share = &s->shares[stage], rest;
        if (isnan(*share) && unmeasured & STAGE_BIT(stage)) {
            if (*blamed < 0 || s->shares[*blamed] < s->error / 10) *blamed = stage;
            break;
        }
        if (isnan(*share)) {
            TRY(measure(s, STAGE_BIT(stage), &rest));
            *share = s->error - rest;
        }
        if (dominates(s, stage) || *share / cost > best) *blamed = stage, best = *share / cost;
        explained += MAX(0, *share);
        if (dominates(s, stage) || explained > 1.25 * (s->error - s->limit)) break;
    }
    return UTTER_OK;
}

static utter_status check_memory(const search *s)
{
    const double needed = trial_bytes(s->trial), memory = (double)s->trial->loader.backend->memory;
    if (needed <= memory) return UTTER_OK;
    return fail(
        UTTER_ENOMEM,
        "the model's %s needs %.1f GB of memory to stay close to f32, and there is %.1f GB; "
        "choose a lower precision or a smaller model",
        s->network->name, needed / 1e9, memory / 1e9);
}

static utter_status find_mix(search *s)
{
    double error_of_shares = INFINITY;
    TRY(check_memory(s));
    TRY(measure(s, 0, &s->error));
    for (int stage = -1; s->error > s->limit;) {
        /* Shares that were measured beside a far larger error are mostly noise. */
        if (s->error < error_of_shares / FAR_OVER) {
            for (int other = 0; other < MOST_STAGES; other++)
                if (other != stage) s->shares[other] = NAN;
            error_of_shares = s->error;
        }
        TRY(blame(s, &stage));
        if (stage < 0) break;
        const double before = s->error;
        trial_step_back(s->trial, stage);
        TRY(check_memory(s));
        TRY(measure(s, 0, &s->error));
        s->shares[stage] -= before - s->error;
    }
    return UTTER_OK;
}

/* A network that cannot run its probe stays in f32, and its requests report any fault. */
static utter_status decide(search *s)
{
    trial *t = s->trial;
    if (!stages_in(t, ~0u)) {
        s->error = 0;
        return UTTER_OK;
    }
    TRY(run_reference(s));
    if (!isnan(s->error)) return find_mix(s);
    for (int stage = 0; stage < t->mix.count; stage++)
        while (trial_safer(t, stage))
            trial_step_back(t, stage);
    return check_memory(s);
}

static utter_status judge(trial *t, const measured_network *network, void *model, verdict *out)
{
    const double limit =
        network->output == OUTPUT_LOGITS ? PROBE_KL : pow(10, -PROBE_DECIBELS / 10.0);
    search s = { network, model, t, .exact.width = 1, .limit = limit, .error = NAN };
    const utter_status status = decide(&s);
    buffer_free(&s.input);
    buffer_free(&s.exact.values);
    out->mix = t->mix;
    out->error = s.error;
    return status;
}

/* ---- Keeping and showing --------------------------------------------------------------------- */

/* Levels of one name can differ in their fastest types, so those are part of the label. */
static uint64_t label_of(const backend *b, const measured_network *network)
{
    static const conv_shape narrow = { 32, 32, 1, .stride = 1, .dilation = 1 };
    uint64_t label = HASH_START + VERDICT_VERSION;
    hash_text(&label, network->name);
    for (int type = 0; type < TYPE_COUNT; type++)
        hash_number(&label, b->fastest_type(b, IN_F32 | TYPE_BIT(type), &narrow));
    return label | STORED_VERDICT;
}

static utter_status describe_mix(const trial *t, buffer *text)
{
    for (int i = 0; i < t->mix.count; i++) {
        const bool is_switch = t->switches & STAGE_BIT(i);
        if (!is_switch && !t->used[i]) continue;
        TRY(buffer_printf(text, "%s%s ", text->size ? ", " : "", t->mix.stages[i].name));
        TRY(is_switch ? buffer_printf(text, t->mix.stages[i].allowed & IN_Q16 ? "q16" : "f32")
                      : types_describe(t->used[i], text));
    }
    return UTTER_OK;
}

static void note_for_converting(verdict_list *list, const trial *t)
{
    for (int i = 0; i < t->mix.count; i++) {
        const type_set allowed = t->mix.stages[i].allowed;
        if (t->in_blocks & STAGE_BIT(i) && !(allowed & IN_Q8) &&
            list->for_converting != UTTER_PRECISION_F32)
            list->for_converting = allowed & IN_Q16 ? UTTER_PRECISION_Q16 : UTTER_PRECISION_F32;
    }
}

static utter_status show(verdict_list *list, const measured_network *network, const trial *t,
                         double error)
{
    if (!list || list->count == MOST_VERDICTS) return UTTER_OK;
    note_for_converting(list, t);
    buffer text = { 0 };
    const utter_status status = describe_mix(t, &text);
    if (status != UTTER_OK || !text.data) {
        buffer_free(&text);
        return status;
    }
    const bool in_logits = network->output == OUTPUT_LOGITS;
    list->items[list->count] = (utter_mix){ network->name, text.data, in_logits ? error : NAN,
                                            in_logits ? NAN : -10 * log10(error) };
    list->count++;
    return UTTER_OK;
}

void verdict_list_free(verdict_list *list)
{
    for (int i = 0; i < list->count; i++)
        free((char *)list->items[i].stages);
}

/* ---- Recording ------------------------------------------------------------------------------- */

const char *forced_mix(void)
{
    const char *wish = getenv("UTTER_MIX");
    return wish && (strcmp(wish, "fastest") == 0 || strcmp(wish, "safest") == 0) ? wish : NULL;
}

/* The store holds a network's verdict, and then its weights in that mix. So nothing is offered to
 * the store before the verdict is known. */
static utter_status record_and_judge(net *n, const measured_network *network, void *model,
                                     verdict *v)
{
    backend *b = n->backend;
    weight_store *store = b->store;
    b->store = NULL;
    utter_status status = network->record(model, n);
    if (status == UTTER_OK) status = judge(n->trial, network, model, v);
    if (status == UTTER_OK && store) store->keep(store, label_of(b, network), v, sizeof *v);
    if (status == UTTER_OK) status = trial_settle(n->trial, store);
    b->store = store;
    for (int i = 0; i < n->trial->mix.count; i++)
        n->used |= n->trial->used[i];
    return status;
}

utter_status net_record_measured(net *n, const measured_network *network, void *model)
{
    backend *b = n->backend;
    if (!b || n->precision != UTTER_PRECISION_AUTO) return network->record(model, n);

    verdict v = { .error = NAN };
    trial t = { .mode = TRIAL_OPEN };
    const char *forced = forced_mix();
    if (forced)
        t.mode = strcmp(forced, "fastest") == 0 ? TRIAL_FASTEST : TRIAL_AS_GIVEN;
    else if (b->store && b->store->read(b->store, label_of(b, network), &v, sizeof v, NULL))
        t.mode = TRIAL_AS_GIVEN, t.given = v.mix;

    utter_status status = trial_init(&t, b);
    n->trial = &t;
    if (status == UTTER_OK)
        status = t.mode == TRIAL_OPEN ? record_and_judge(n, network, model, &v)
                                      : network->record(model, n);
    if (status == UTTER_OK) status = show(n->verdicts, network, &t, v.error);
    n->trial = NULL;
    n->allowed = IN_F32;
    trial_free(&t);
    return status;
}
