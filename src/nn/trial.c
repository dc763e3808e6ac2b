#include "nn/trial.h"

#include <stdio.h>
#include <string.h>

/* Above its types, the set that net_stage() returns holds the stage's number, from 1. */
enum { STAGE_SHIFT = 16, TYPE_MASK = (1 << STAGE_SHIFT) - 1, NO_STAGE = -1 };

/* The weights in f32 that may be held at once, unless one layer has more. */
#define MOST_PASSING_BYTES 48e6

typedef struct {
    conv_shape shape;
    int stage; /* NO_STAGE for a layer with one possible type, which is loaded at once */
    layer_source source;
    conv_layer kept, exact; /* in the mix, and in f32; `packed` is NULL until they are loaded */
    int64_t rows;           /* that it has made in all runs */
} trial_layer;

typedef struct {
    tensor *op;
    trial_layer *layer;
} lent_op;

typedef struct {
    bool *flag;
    int stage;
} stage_flag;

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are a type and a name. */
#define FOR_EACH(type, item, list)                                                                 \
    for (type *item = (type *)(list).data; item && (char *)item < (list).data + (list).size; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef trial_layer *layer_pointer;

/* ---- Stages ---------------------------------------------------------------------------------- */

static int find_stage(const mix *m, const char *stage_name)
{
    for (int i = 0; i < m->count; i++)
        if (strncmp(m->stages[i].name, stage_name, STAGE_NAME_BYTES - 1) == 0) return i;
    return NO_STAGE;
}

/* A network with too many stages leaves the last ones in f32. */
static type_set enter_stage(trial *t, const char *stage_name, type_set candidates)
{
    mix *m = &t->mix;
    int stage = find_stage(m, stage_name);
    if (stage == NO_STAGE && m->count == MOST_STAGES) return IN_F32;
    if (stage == NO_STAGE) {
        const int given = find_stage(&t->given, stage_name);
        stage = m->count++;
        snprintf(m->stages[stage].name, STAGE_NAME_BYTES, "%s", stage_name);
        m->stages[stage].allowed = t->mode != TRIAL_AS_GIVEN ? IN_F32 | candidates
                                   : given == NO_STAGE       ? IN_F32
                                                             : t->given.stages[given].allowed;
    }
    return m->stages[stage].allowed | (type_set)(stage + 1) << STAGE_SHIFT;
}

static int stage_of(type_set allowed)
{
    return (int)(allowed >> STAGE_SHIFT) - 1;
}

type_set net_stage(net *n, stage_types stage)
{
    if (!n->trial || !stage.candidates) return stage_allowed(stage, n->precision);
    const type_set allowed = enter_stage(n->trial, stage.name, stage.candidates);
    if (stage.usual & IN_Q8 && stage_of(allowed) != NO_STAGE)
        n->trial->in_blocks |= STAGE_BIT(stage_of(allowed));
    return allowed;
}

type_set net_split_stage(net *n, type_set whole, name part)
{
    if (!n->trial || stage_of(whole) == NO_STAGE) return whole;
    return enter_stage(n->trial, part.text, whole & TYPE_MASK);
}

void net_mark_head(net *n)
{
    if (n->trial && stage_of(n->allowed) != NO_STAGE)
        n->trial->heads |= STAGE_BIT(stage_of(n->allowed));
}

void net_switch(net *n, const char *stage_name, bool *flag)
{
    trial *t = n->trial;
    if (!t) return;
    const type_set allowed = enter_stage(t, stage_name, IN_Q16);
    const stage_flag entry = { flag, stage_of(allowed) };
    *flag = allowed & IN_Q16;
    if (entry.stage == NO_STAGE) return;
    t->switches |= STAGE_BIT(entry.stage);
    if (t->mode == TRIAL_OPEN) graph_fail(n->graph, buffer_append(&t->flags, &entry, sizeof entry));
}

/* ---- A layer's types ------------------------------------------------------------------------- */

/* A matrix that keeps the blocks of its file may only trade Q8 for another type of 8 bits. */
static type_set allowed_for(const layer_source *source, type_set allowed)
{
    if (source->blocks == IN_Q8) return IN_Q8 | (allowed & (IN_INT8));
    return source->blocks ? source->blocks : allowed & TYPE_MASK;
}

static number_type type_in(const trial *t, const trial_layer *l, type_set allowed)
{
    const backend *b = t->loader.backend;
    return b->fastest_type(b, allowed_for(&l->source, allowed), &l->shape);
}

static number_type type_in_mix(const trial *t, const trial_layer *l)
{
    return l->stage == NO_STAGE ? l->kept.type : type_in(t, l, t->mix.stages[l->stage].allowed);
}

/* 0 for f32 alone. */
static type_set without_least_safe(type_set allowed)
{
    static const type_set order[] = { IN_INT8, IN_Q8, IN_BF16, IN_Q16 };
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (allowed & order[i]) return allowed & ~order[i];
    return 0;
}

static double weight_count(const conv_shape *s)
{
    return (double)s->inputs * s->outputs * s->taps;
}

/* ---- Recording ------------------------------------------------------------------------------- */

void *trial_copy(trial *t, const void *bytes, size_t size)
{
    void *copy = arena_alloc(&t->memory, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static utter_status load_as(net *n, const layer_source *source, type_set allowed, conv_layer *layer)
{
    return source->load(source->data, n, allowed_for(source, allowed), layer);
}

static utter_status load_for_good(net *n, const layer_source *source, conv_layer *layer)
{
    TRY(load_as(n, source, n->allowed, layer));
    const int stage = stage_of(n->allowed);
    if (n->trial && stage != NO_STAGE) n->trial->used[stage] |= TYPE_BIT(layer->type);
    n->used |= TYPE_BIT(layer->type);
    return UTTER_OK;
}

/* Between runs, an op reaches as far as any type needs, so its runner keeps enough history. */
static conv_layer without_weights(trial *t, const trial_layer *l)
{
    conv_layer layer = { l->shape, .packed = l, .lender = &t->lender };
    ask_most_rows(&layer);
    return layer;
}

static utter_status add_layer(net *n, trial_layer *l, conv_layer *layer)
{
    trial *t = n->trial;
    TRY(buffer_append(&t->layers, &l, sizeof(layer_pointer)));
    if (l->stage == NO_STAGE || type_in(t, l, n->allowed) == type_in(t, l, IN_F32)) {
        l->stage = NO_STAGE;
        TRY(load_for_good(n, &l->source, layer));
        l->kept = *layer;
        return UTTER_OK;
    }
    void *data = trial_copy(t, l->source.data, l->source.size);
    if (!data || (l->source.copy_arrays && !l->source.copy_arrays(data, t))) return fail_memory();
    l->source.data = data;
    *layer = without_weights(t, l);
    return UTTER_OK;
}

conv_layer net_load_layer(net *n, conv_shape shape, layer_source source)
{
    shape.few_rows = n->few_rows;
    conv_layer layer = { .shape = shape };
    if (!n->backend || graph_failed(n->graph)) return layer;
    if (!n->trial || n->trial->mode != TRIAL_OPEN) {
        graph_fail(n->graph, load_for_good(n, &source, &layer));
        return layer;
    }
    const trial_layer described = { shape, stage_of(n->allowed), .source = source };
    trial_layer *l = trial_copy(n->trial, &described, sizeof described);
    graph_fail(n->graph, l ? add_layer(n, l, &layer) : fail_memory());
    return layer;
}

/* No request has the graph yet, so the trial may change its ops. */
const tensor *net_note_op(net *n, const tensor *y)
{
    const tensor *op = y->op == OP_ACTIVATE ? y->in[0] : y->owner; /* see conv_extras.then */
    if (!lender_of(op)) return y;
    const lent_op entry = { (tensor *)op, (trial_layer *)op->conv.layer.packed };
    graph_fail(n->graph, buffer_append(&n->trial->ops, &entry, sizeof entry));
    return y;
}

/* ---- Lending --------------------------------------------------------------------------------- */

static utter_status load_in_group(trial *t, const trial_layer *l, type_set allowed, int *group,
                                  conv_layer *out)
{
    backend *b = t->loader.backend;
    conv_layer layer = { .shape = l->shape };
    if (!*group) *group = ++b->group_count;
    b->group = *group;
    const utter_status status = load_as(&t->loader, &l->source, allowed, &layer);
    b->group = 0;
    if (status == UTTER_OK) *out = layer;
    return status;
}

static utter_status load_kept(trial *t, trial_layer *l)
{
    if (l->kept.packed) return UTTER_OK;
    return load_in_group(t, l, t->mix.stages[l->stage].allowed, &t->groups[l->stage], &l->kept);
}

static void drop_passing(trial *t)
{
    if (t->passing_group) t->loader.backend->unload(t->loader.backend, t->passing_group);
    FOR_EACH(layer_pointer, l, t->layers)
        (*l)->exact.packed = NULL;
    t->passing_bytes = 0;
}

static bool runs_exact(const trial *t, const trial_layer *l)
{
    return t->exact & STAGE_BIT(l->stage);
}

/* The bytes of weights in f32 that the layer has yet to load. */
static double bytes_to_pass(const trial *t, const trial_layer *l)
{
    if (!runs_exact(t, l) || l->exact.packed) return 0;
    return weight_count(&l->shape) * type_bytes(type_in(t, l, IN_F32));
}

static void give_layer(tensor *op, const conv_layer *layer)
{
    op->reach.left += layer->lead - op->conv.layer.lead;
    op->reach.right += layer->lag - op->conv.layer.lag;
    op->conv.layer = *layer;
}

static utter_status lend(trial *t, const op_job *j)
{
    trial_layer *l = (trial_layer *)j->op->conv.layer.packed;
    const double bytes = bytes_to_pass(t, l);
    t->passing_bytes += bytes;
    if (bytes > 0) TRY(load_in_group(t, l, IN_F32, &t->passing_group, &l->exact));
    if (!runs_exact(t, l)) TRY(load_kept(t, l));
    TRY(buffer_append(&t->lent, &(lent_op){ (tensor *)j->op, l }, sizeof(lent_op)));
    give_layer((tensor *)j->op, runs_exact(t, l) ? &l->exact : &l->kept);
    l->rows += j->rows;
    return UTTER_OK;
}

static void take_back(trial *t)
{
    FOR_EACH(lent_op, o, t->lent) {
        const conv_layer empty = without_weights(t, o->layer);
        give_layer(o->op, &empty);
    }
    buffer_set_size(&t->lent, 0);
}

static utter_status lend_and_run(trial *t, const op_job *jobs, int count, const atomic_bool *cancel)
{
    backend *b = t->loader.backend;
    int first = 0;
    for (int i = 0; i < count; i++) {
        if (!lender_of(jobs[i].op)) continue;
        const double bytes = bytes_to_pass(t, jobs[i].op->conv.layer.packed);
        if (bytes > 0 && t->passing_bytes + bytes > MOST_PASSING_BYTES) {
            TRY(b->run(b, jobs + first, i - first, cancel));
            drop_passing(t);
            first = i;
        }
        TRY(lend(t, &jobs[i]));
    }
    return b->run(b, jobs + first, count - first, cancel);
}

static utter_status run_jobs(lender *self, const op_job *jobs, int count, const atomic_bool *cancel)
{
    const utter_status status = lend_and_run((trial *)self, jobs, count, cancel);
    take_back((trial *)self);
    return status;
}

/* ---- Changing the mix ------------------------------------------------------------------------ */

utter_status trial_init(trial *t, backend *b)
{
    t->lender.run = run_jobs;
    t->loader.backend = b;
    return net_begin(&t->loader, &t->loader.graph); /* only to hold a failure */
}

void trial_free(trial *t)
{
    drop_passing(t);
    graph_free(t->loader.graph);
    net_finish(&t->loader);
    buffer_free(&t->layers);
    buffer_free(&t->ops);
    buffer_free(&t->lent);
    buffer_free(&t->flags);
    arena_free(&t->memory);
}

void trial_set_exact(trial *t, stage_set exact)
{
    t->exact = exact;
    FOR_EACH(stage_flag, f, t->flags) {
        *f->flag = t->mix.stages[f->stage].allowed & IN_Q16 && !(exact & STAGE_BIT(f->stage));
    }
}

type_set trial_types(const trial *t, int stage)
{
    type_set types = 0;
    FOR_EACH(layer_pointer, l, t->layers) {
        if ((*l)->stage == stage) types |= TYPE_BIT(type_in_mix(t, *l));
    }
    return types;
}

static bool would_change(const trial *t, int stage, type_set allowed)
{
    FOR_EACH(layer_pointer, l, t->layers) {
        if ((*l)->stage == stage && type_in(t, *l, allowed) != type_in_mix(t, *l)) return true;
    }
    return t->switches & STAGE_BIT(stage);
}

type_set trial_safer(const trial *t, int stage)
{
    type_set safer = without_least_safe(t->mix.stages[stage].allowed);
    while (safer && !would_change(t, stage, safer))
        safer = without_least_safe(safer);
    return safer;
}

/* Between the time of arithmetic and that of reading the weights, with int8's as 1. */
static double time_in(const trial *t, const trial_layer *l, number_type type)
{
    const bool is_head = l->stage != NO_STAGE && t->heads & STAGE_BIT(l->stage);
    const double each = type == TYPE_Q8 && !is_head ? 1.3
                        : type == TYPE_BF16         ? 1.8
                                                    : type_bytes(type);
    const int rows_per_pass = l->shape.transposed ? l->shape.stride : 1;
    return each * weight_count(&l->shape) * (double)l->rows / rows_per_pass;
}

/* What a switch costs depends on the length of the input, so it counts as a fixed share. */
double trial_step_cost(const trial *t, int stage)
{
    const bool is_switch = t->switches & STAGE_BIT(stage);
    const type_set safer = trial_safer(t, stage);
    double whole = 0, added = 0;
    FOR_EACH(layer_pointer, l, t->layers) {
        const double now = time_in(t, *l, type_in_mix(t, *l));
        whole += now;
        if ((*l)->stage == stage) added += time_in(t, *l, type_in(t, *l, safer)) - now;
    }
    return MAX(1, is_switch ? whole / 8 : added);
}

void trial_step_back(trial *t, int stage)
{
    t->mix.stages[stage].allowed = trial_safer(t, stage);
    if (t->groups[stage]) t->loader.backend->unload(t->loader.backend, t->groups[stage]);
    FOR_EACH(layer_pointer, l, t->layers) {
        if ((*l)->stage == stage) (*l)->kept.packed = NULL;
    }
}

double trial_bytes(const trial *t)
{
    double bytes = 0;
    FOR_EACH(layer_pointer, l, t->layers) {
        bytes += weight_count(&(*l)->shape) * type_bytes(type_in_mix(t, *l));
    }
    return bytes;
}

utter_status trial_settle(trial *t, weight_store *store)
{
    drop_passing(t);
    trial_set_exact(t, 0);
    FOR_EACH(layer_pointer, at, t->layers) {
        trial_layer *l = *at;
        TRY(load_kept(t, l));
        if (l->stage != NO_STAGE) t->used[l->stage] |= TYPE_BIT(l->kept.type);
        if (store) TRY(t->loader.backend->offer(t->loader.backend, &l->kept, store));
    }
    FOR_EACH(lent_op, o, t->ops)
        give_layer(o->op, &o->layer->kept);
    return UTTER_OK;
}
