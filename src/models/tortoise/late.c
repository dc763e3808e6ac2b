#include "models/tortoise/late.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    atomic_bool tried;
    first_failure failure;
    graph *graphs[LATE_MAX_GRAPHS];
} slot;

struct late_networks {
    pthread_mutex_t loading;
    slot slots[LATE_COUNT];
};

late_networks *late_networks_new(void)
{
    late_networks *l = calloc(1, sizeof *l);
    if (l) pthread_mutex_init(&l->loading, NULL);
    return l;
}

void late_networks_free(late_networks *l)
{
    if (!l) return;
    for (const slot *s = l->slots; s < l->slots + LATE_COUNT; s++)
        for (int i = 0; i < LATE_MAX_GRAPHS; i++)
            graph_free(s->graphs[i]);
    pthread_mutex_destroy(&l->loading);
    free(l);
}

bool late_is_there(const tortoise *m, const late_network *which)
{
    const weight_file *file = m->files.at[which->part];
    return file && (!which->sign || weights_find(file, which->sign));
}

static void load(const tortoise *m, const late_network *which, slot *s)
{
    net n = { m->files.at[which->part], m->backend, .allowed = m->allowed };
    keep_failure(&s->failure, which->record(m, &n, s->graphs));
    net_finish(&n);
    s->tried = true;
}

utter_status late_graphs(const tortoise *m, const late_network *which, graph *const **out)
{
    slot *s = &m->late->slots[which->slot];
    if (!s->tried) {
        pthread_mutex_lock(&m->late->loading);
        if (!s->tried) load(m, which, s);
        pthread_mutex_unlock(&m->late->loading);
    }
    *out = s->graphs;
    return kept_failure(&s->failure);
}
