/* ALBERT (Lan et al. 2020): one post-norm layer, applied twelve times. */
#ifndef UTTER_KOKORO_ALBERT_H
#define UTTER_KOKORO_ALBERT_H

#include "nn/net.h"

typedef struct {
    const tensor *ids, *positions, *type; /* The last is one row, for all tokens. */
    int symbols, longest;                 /* the least entries for the first two */
} albert_input;

const tensor *albert(net *n, name root, albert_input in);

#endif
