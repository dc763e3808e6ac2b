/* One transformer for every task, and a head for each. */
#ifndef UTTER_VALLE_NETWORK_H
#define UTTER_VALLE_NETWORK_H

#include "generate/scheduler.h"
#include "models/valle/checkpoint.h"
#include "nn/precision.h"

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

/* Records the layers and the final norm. Call transformer_free() in any case. */
utter_status valle_record_body(transformer_builder *b, transformer *body);

/* Starts zeroed. Free it in any case. */
utter_status valle_network_load(valle_network *v, const model_source *from);
void valle_network_free(valle_network *n);

#endif
