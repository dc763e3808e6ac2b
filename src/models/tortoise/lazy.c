#include "models/tortoise/lazy.h"

#include <pthread.h>
#include <stdlib.h>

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

static utter_status load(const tortoise *m, const lazy_network *which, slot *s)
{
    net n = { m->files.at[which->part], m->backend, .allowed = m->allowed };
    const utter_status status = which->record(m, &n, s->graphs);
    net_finish(&n);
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
            which->million_weights * (m->allowed == TYPE_BIT(TYPE_F32) ? 4e6 : 2e6);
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
