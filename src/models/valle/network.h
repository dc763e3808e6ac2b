/* One transformer for every task, and a head for each. */
#ifndef UTTER_VALLE_NETWORK_H
#define UTTER_VALLE_NETWORK_H

#include "generate/scheduler.h"
#include "models/valle/checkpoint.h"

/* The default least guidance of demasking. */
#define VALLE_WEAKEST_GUIDANCE 2.5

typedef struct {
    stage_types layers, keys, heads, tables;
} valle_stages;

extern const valle_stages VALLE_STAGES;

typedef struct {
    valle_checkpoint checkpoint;
    decoder decoder;
    scheduler *scheduler;
    type_set types;
} valle_network;

transformer_layer valle_layer;

/* Starts zeroed. Free it in any case. */
utter_status valle_network_load(valle_network *v, const model_source *from);
void valle_network_free(valle_network *n);

#endif
