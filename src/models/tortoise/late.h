/* Networks that load when they are first needed. Together they are larger than the GPT, and speech
 * through HiFi-GAN in a saved voice needs none of them. */
#ifndef UTTER_TORTOISE_LATE_H
#define UTTER_TORTOISE_LATE_H

#include "models/tortoise/model.h"

enum { LATE_MAX_GRAPHS = 3 };

typedef enum {
    LATE_GPT_ENCODER,
    LATE_DIFFUSION_ENCODER,
    LATE_CLVP,
    LATE_DENOISER,
    LATE_UNIVNET,
    LATE_COUNT
} late_slot;

typedef struct {
    late_slot slot;
    tortoise_part part;
    utter_status (*record)(const tortoise *m, net *n, graph *out[LATE_MAX_GRAPHS]);
    const char *sign;    /* If not NULL, a file without this tensor lacks the network. */
    int million_weights; /* in the published one */
} late_network;

bool late_is_there(const tortoise *m, const late_network *which);

late_networks *late_networks_new(void);    /* NULL when out of memory */
void late_networks_free(late_networks *l); /* Accepts NULL. */

/* Its part must have been required. Any thread may call this. A damaged network keeps failing,
 * since the back end never gives weights back. One that ran out of memory is tried again. */
utter_status late_graphs(const tortoise *m, const late_network *which, graph *const **out);

static inline int output_width(const graph *g)
{
    return graph_outputs(g).items[0]->channels;
}

#endif
