/* A transformer that sees one code's frames at a time, as a flow. The groups are independent, so
 * many share each pass over the weights. */
#ifndef UTTER_ACESTEP_GROUPS_H
#define UTTER_ACESTEP_GROUPS_H

#include "graph/runner.h"
#include "nn/transformer.h"

/* With F frames in a group:
 *   pooling     F rows follow the one learned row, and what becomes of that is the result
 *   otherwise   one row is added to each of the F learned rows, and all are the result */
/* Enough rows to repay fetching the weights, and under the ten seconds of music at which memory
 * should stop growing. */
enum { GROUPS_PER_PASS = 48 };

typedef struct {
    transformer body;
    bool pools;
    int frames;
    float *learned; /* [1 or F][width], in the host's memory */
} group_transformer;

/* The chain must hold whole groups. */
utter_status flow_groups(flow **chain, const group_transformer *t, const flow_setting *how);

#endif
