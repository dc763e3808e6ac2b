/* EnCodec's three networks, as graphs. */
#ifndef UTTER_ENCODEC_NETWORK_H
#define UTTER_ENCODEC_NETWORK_H

#include "family/family.h"
#include "nn/rvq.h"

/* Starts zeroed. */
typedef struct {
    codec shared;   /* first, so that the two pointers convert */
    graph *encoder; /* [samples][1] -> [frames][latent_width] */
    graph *decoder; /* and back */
    rvq quantiser;
} encodec;

bool encodec_recognises(const weight_file *file);

/* Records the wanted steps from n->file. Call encodec_free() in any case. */
utter_status encodec_load(encodec *e, net *n, step_set steps, utter_precision precision);
void encodec_free(encodec *e);

#endif
