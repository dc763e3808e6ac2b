/* Inputs for the probes of verdict.h, and the reading of their output. No recording is built in, so
 * the inputs are made up, and are the same at every start. */
#ifndef UTTER_NN_PROBE_H
#define UTTER_NN_PROBE_H

#include "base/flow.h"
#include "nn/verdict.h"

/* Appends floats from the standard normal distribution, times `deviation`. */
utter_status probe_noise(size_t count, float deviation, buffer *out);

/* Appends int32 ids below `limit`. */
utter_status probe_ids(size_t count, int limit, buffer *out);

/* Appends samples of a made-up voice: syllables of a hiss and a vowel, five a second. */
utter_status probe_babble(int rate, size_t count, buffer *out);

/* Appends all the rows of a chain to `out`, and frees the chain in any case. `status` is that of
 * making the chain. */
utter_status probe_drain(flow *chain, utter_status status, probe_output *out);

#endif
