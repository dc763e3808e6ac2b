/* The precision `auto`: the fastest mix of types that a short probe cannot tell from f32.
 *
 * Whether a type is good enough depends on the trained weights, so a network is measured where they
 * are, at its first start. A family gives its stages (precision.h) and a probe. The verdict depends
 * only on the files, the build and the back end, and is kept in the back end's weight_store. */
#ifndef UTTER_NN_VERDICT_H
#define UTTER_NN_VERDICT_H

#include "nn/fidelity.h"
#include "nn/net.h"

/* Graphs whose precision is measured together. `model` is the caller's. */
typedef struct {
    const char *name; /* as users see it */
    output_kind output;

    /* Records the graphs, with n->allowed from net_stage(). */
    utter_status (*record)(void *model, net *n);

    /* Runs the graphs on a fixed input, and fills an empty `out`. It should make one short pass
     * over the weights. Its runners cannot serve once the network is settled. */
    utter_status (*probe)(void *model, const buffer *input, probe_output *out);

    /* If not NULL, makes the probe's input once, such as tokens for it to replay. It may make many
     * passes, since it gets the fastest mix. */
    utter_status (*prepare)(void *model, buffer *input);
} measured_network;

/* Calls record(), and at `auto` settles the type of each layer. The files must stay open until the
 * call returns. Calls do not nest. */
utter_status net_record_measured(net *n, const measured_network *network, void *model);

#endif
