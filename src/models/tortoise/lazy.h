/* Networks that load when they are first needed. Together they are larger than the GPT, and speech
 * through HiFi-GAN in a saved voice needs none of them. */
#ifndef UTTER_TORTOISE_LAZY_H
#define UTTER_TORTOISE_LAZY_H

#include "models/tortoise/model.h"

enum { LAZY_MAX_GRAPHS = 3 };

typedef enum {
    LAZY_GPT_ENCODER,
    LAZY_DIFFUSION_ENCODER,
    LAZY_CLVP,
    LAZY_DENOISER,
    LAZY_UNIVNET,
    LAZY_COUNT
} lazy_slot;

typedef struct {
    lazy_slot slot;
    tortoise_part part;
    utter_status (*record)(const tortoise *m, net *n, graph *out[LAZY_MAX_GRAPHS]);
    const char *sign;    /* If not NULL, a file without this tensor lacks the network. */
    int million_weights; /* in the published network */

    /* As in a measured_network. The probe may call lazy_graphs() for this network, and no other. */
    const char *name;
    output_kind output;
    utter_status (*probe)(const tortoise *m, const buffer *input, probe_output *out);
    utter_status (*prepare)(const tortoise *m, buffer *input);
} lazy_network;

bool lazy_is_there(const tortoise *m, const lazy_network *which);

lazy_networks *lazy_networks_new(void);    /* NULL when out of memory */
void lazy_networks_free(lazy_networks *l); /* Accepts NULL. */

/* The network's part must have been required. Any thread may call this. A damaged network keeps
 * failing, since the back end never gives weights back. One that ran out of memory is tried again.
 */
utter_status lazy_graphs(const tortoise *m, const lazy_network *which, graph *const **out);

static inline int output_width(const graph *g)
{
    return graph_outputs(g).items[0]->channels;
}

#endif
