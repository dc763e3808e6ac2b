/* A residual vector quantiser: each level codes what the levels before it left over. */
#ifndef UTTER_NN_RVQ_H
#define UTTER_NN_RVQ_H

#include "graph/runner.h"
#include "nn/net.h"

enum { RVQ_MAX_LEVELS = 32 };

typedef struct {
    conv_layer in, scores, minus_out, out; /* All but `scores` are for projected levels. */
    embedding_layer minus_entries, entries;
} rvq_level;

/* Set the first three fields, add levels, and finish. Call rvq_free() even after a failure. */
typedef struct {
    int width; /* of the latents */
    bool encodes, decodes;
    int levels, entries;
    rvq_level level[RVQ_MAX_LEVELS];

    /* At index k - 1, for the first k levels: from latents to ids [T][k], and back. */
    graph *encode[RVQ_MAX_LEVELS], *decode[RVQ_MAX_LEVELS];
} rvq;

/* The rvq_add functions work in f32, and their failures stick to n->graph. */

/* Adds a level that picks the nearest row of table[entries][width]. Overwrites the table, which is
 * NULL after a failed read. */
void rvq_add_nearest(rvq *q, net *n, float *table, int entries);

/* Adds a level that projects with the convolution `in`, picks the row of `table` with the greatest
 * cosine, and projects that row back with `out`. */
void rvq_add_projected(rvq *q, net *n, name in, name table, name out);

utter_status rvq_finish(rvq *q, const net *n);
void rvq_free(rvq *q);

/* Adds the graph that encodes, or decodes, with the first `levels` codebooks. */
utter_status rvq_append(const rvq *q, bool encodes, int levels, const flow_setting *how,
                        flow **chain);

#endif
