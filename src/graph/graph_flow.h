/* A graph as a link in a chain of flows. */
#ifndef UTTER_GRAPH_GRAPH_FLOW_H
#define UTTER_GRAPH_GRAPH_FLOW_H

#include "base/flow.h"
#include "graph/runner.h"

typedef struct {
    backend *backend;
    const atomic_bool *cancel; /* may be NULL */
    bool eager;                /* as in runner_start() */
} flow_setting;

/* The chain is the graph's first input. If it has a second, of one row, that is `row`. Both the
 * graph and the row must outlive the chain. */
utter_status flow_through(flow **chain, const graph *g, const void *row, const flow_setting *how);

/* The same for a graph of one input, in tiles of at most that many rows. */
utter_status flow_through_tiles(flow **chain, const graph *g, int rows, const flow_setting *how);

#endif
