/* One transformer for every task, and a head for each. */
#ifndef UTTER_VALLE_NETWORK_H
#define UTTER_VALLE_NETWORK_H

#include "models/valle/layout.h"
#include "nn/precision.h"

typedef struct {
    stage_types layers, keys, heads, tables;
} valle_stages;

extern const valle_stages VALLE_STAGES;

typedef struct {
    valle_checkpoint checkpoint;
    transformer body;
    graph *heads[HEAD_COUNT]; /* NULL for those that the model lacks */
    type_set types;
} valle_network;

/* Records the layers and the final norm. Call transformer_free() in any case. */
utter_status valle_record_body(transformer_builder *b, transformer *body);

/* Starts zeroed. Free it in any case. */
utter_status valle_network_load(valle_network *v, const model_source *from);
void valle_network_free(valle_network *n);

/* The working memory of one request. */
typedef struct {
    const valle_network *network;
    valle_layout layout;
    transformer_pass body;
    runner *heads[HEAD_COUNT]; /* made when first used */
    buffer logits;
} valle_pass;

/* Free it in any case. */
utter_status valle_pass_init(valle_pass *p, const valle_network *n, const atomic_bool *cancel);
void valle_pass_free(valle_pass *p);

/* Empties the layout, and forgets its caches. */
void valle_pass_restart(valle_pass *p);

/* Both run the rows that have been laid out. The logits last until the next run.
 *
 * A step is causal, keeps a cache and gives [sequences][the head's outputs], for the last rows. */
utter_status valle_step(valle_pass *p, int head, float **logits);

/* Here each row sees all, so nothing can be kept. It gives [sequences][frames][VALLE_CODES]. */
utter_status valle_run_whole(valle_pass *p, int head, int frames, float **logits);

#endif
