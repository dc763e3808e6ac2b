/* Finite scalar quantisation (Mentzer et al. 2023), as ResidualFSQ has done it since
 * vector-quantize-pytorch 1.26. Each channel is rounded to a digit, and a code is their number in a
 * mixed radix, with the first digit lowest. */
#ifndef UTTER_ACESTEP_FSQ_H
#define UTTER_ACESTEP_FSQ_H

#include "base/flow.h"

enum { FSQ_MAX_DIGITS = 24, FSQ_MAX_ENTRIES = 1 << 24 };

typedef struct {
    int digits, entries;
    int levels[FSQ_MAX_DIGITS]; /* Each is at least 2, and their product is `entries`. */
} fsq;

/* From [T][digits] to codes [T][1], and back to values from -1 to 1. `q` outlives the chain. */
utter_status flow_fsq_codes(flow **chain, const fsq *q);
utter_status flow_fsq_values(flow **chain, const fsq *q);

#endif
