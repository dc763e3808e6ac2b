#include "models/tortoise/lazy.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/work.h"

typedef struct {
    atomic_bool tried;
    first_failure failure;
    graph *graphs[LAZY_MAX_GRAPHS];
} slot;

struct lazy_networks {
    pthread_mutex_t loading;
    slot slots[LAZY_COUNT];
};

lazy_networks *lazy_networks_new(void)
{
    lazy_networks *l = calloc(1, sizeof *l);
    if (l) pthread_mutex_init(&l->loading, NULL);
    return l;
}

static void free_graphs(slot *s)
{
    for (int i = 0; i < LAZY_MAX_GRAPHS; i++) {
        graph_free(s->graphs[i]);
        s->graphs[i] = NULL;
    }
}

void lazy_networks_free(lazy_networks *l)
{
    if (!l) return;
    for (slot *s = l->slots; s < l->slots + LAZY_COUNT; s++)
        free_graphs(s);
    pthread_mutex_destroy(&l->loading);
    free(l);
}

bool lazy_is_there(const tortoise *m, const lazy_network *which)
{
    const weight_file *file = m->files.at[which->part];
    return file && (!which->sign || weights_find(file, which->sign));
}

/* The probe gets a copy of the model, in which this network counts as loaded. */
typedef struct {
    const lazy_network *which;
    tortoise model;
    lazy_networks lazy;
} loading;

static utter_status record(void *user, net *n)
{
    loading *l = user;
    n->allowed = net_stage(n, TORTOISE_STAGES.others);
    return l->which->record(&l->model, n, l->lazy.slots[l->which->slot].graphs);
}

static utter_status probe(void *user, const buffer *input, probe_output *out)
{
    const loading *l = user;
    return l->which->probe(&l->model, input, out);
}

static utter_status prepare(void *user, buffer *input)
{
    const loading *l = user;
    return l->which->prepare ? l->which->prepare(&l->model, input) : UTTER_OK;
}

/* The caller holds a lock, so the probe reports no work. */
static utter_status load_graphs(const tortoise *m, const lazy_network *which, slot *s)
{
    loading l = { which, .model = *m };
    l.model.lazy = &l.lazy;
    l.lazy.slots[which->slot].tried = true;
    net n = { m->files.at[which->part], m->backend, .precision = m->precision,
              .verdicts = m->verdicts };
    const measured_network network = { which->name, which->output, record, probe, prepare };

    const work_watcher watcher = work_swap_watcher((work_watcher){ 0 });
    const utter_status status = net_record_measured(&n, &network, &l);
    work_swap_watcher(watcher);
    net_finish(&n);
    memcpy(s->graphs, l.lazy.slots[which->slot].graphs, sizeof s->graphs);
    return status;
}

static utter_status load(const tortoise *m, const lazy_network *which, slot *s)
{
    const char *path = weights_path(m->files.at[which->part]);
    weight_store *store = m->store ? m->store->open_late(m->store, which->name, path) : NULL;
    m->backend->store = store;
    const utter_status status = load_graphs(m, which, s);
    m->backend->store = NULL;
    if (store) store->close_late(store, status);
    if (status == UTTER_ENOMEM) {
        free_graphs(s);
        return status;
    }
    keep_failure(&s->failure, status);
    s->tried = true;
    return status;
}

utter_status lazy_graphs(const tortoise *m, const lazy_network *which, graph *const **out)
{
    slot *s = &m->lazy->slots[which->slot];
    if (!s->tried) {
        /* The weights outlast the request, but a caller with a budget must have room for them. */
        const size_t bytes =
            which->million_weights * (m->precision == UTTER_PRECISION_F32 ? 4e6 : 2e6);
        TRY(work_take_memory(bytes));
        pthread_mutex_lock(&m->lazy->loading);
        const utter_status status = s->tried ? UTTER_OK : load(m, which, s);
        pthread_mutex_unlock(&m->lazy->loading);
        work_return_memory(bytes);
        TRY(status);
    }
    *out = s->graphs;
    return kept_failure(&s->failure);
}
