#include "models/tortoise/late.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/work.h"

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

static void free_graphs(slot *s)
{
    for (int i = 0; i < LATE_MAX_GRAPHS; i++) {
        graph_free(s->graphs[i]);
        s->graphs[i] = NULL;
    }
}

void late_networks_free(late_networks *l)
{
    if (!l) return;
    for (slot *s = l->slots; s < l->slots + LATE_COUNT; s++)
        free_graphs(s);
    pthread_mutex_destroy(&l->loading);
    free(l);
}

bool late_is_there(const tortoise *m, const late_network *which)
{
    const weight_file *file = m->files.at[which->part];
    return file && (!which->sign || weights_find(file, which->sign));
}

static utter_status load(const tortoise *m, const late_network *which, slot *s)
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

utter_status late_graphs(const tortoise *m, const late_network *which, graph *const **out)
{
    slot *s = &m->late->slots[which->slot];
    if (!s->tried) {
        /* The weights outlast the request, but a caller with a budget must have room for them. */
        const size_t bytes =
            which->million_weights * (m->allowed == TYPE_BIT(TYPE_F32) ? 4e6 : 2e6);
        TRY(work_take_memory(bytes));
        pthread_mutex_lock(&m->late->loading);
        const utter_status status = s->tried ? UTTER_OK : load(m, which, s);
        pthread_mutex_unlock(&m->late->loading);
        work_return_memory(bytes);
        TRY(status);
    }
    *out = s->graphs;
    return kept_failure(&s->failure);
}
