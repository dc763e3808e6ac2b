/* The models being served, and the names that requests know them by. */
#ifndef UTTER_SERVER_MODELS_H
#define UTTER_SERVER_MODELS_H

#include "server/metrics.h"
#include "server/scheduler.h"
#include "server/server.h"

typedef struct {
    char name[200]; /* needs no escaping in a header or a label */
    utter_model *model;
    model_profile profile;
    model_metrics metrics;
    atomic_bool is_unreadable; /* Its latest step failed on its own files. */
} served_model;

typedef struct {
    served_model *items;
    size_t count;
    const char *const *aliases;
    time_t opened;
} model_list;

/* Close the list even after a failure. */
bool models_open(model_list *list, const server_config *config, problem *p);
void models_close(model_list *list);

static inline bool model_can(const served_model *m, uint32_t ability)
{
    return utter_model_abilities(m->model) & ability;
}

/* What an alias stands for, or else the name itself. */
const char *models_unalias(const model_list *list, const char *name);

/* The model that has this name, or else the first of the family that has it; or NULL. */
served_model *models_named(const model_list *list, const char *name);

/* The model that should do what `ability` says, for a request's "model", which may be NULL. */
served_model *models_choose(const model_list *list, const char *name, uint32_t ability, problem *p);

#endif
