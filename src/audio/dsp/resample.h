/* Brings audio to the rate and the channels that a model takes. */
#ifndef UTTER_AUDIO_RESAMPLE_H
#define UTTER_AUDIO_RESAMPLE_H

#include "base/flow.h"

enum { LOWEST_INPUT_RATE = 1000, HIGHEST_INPUT_RATE = 768000 };

static inline bool is_input_rate(uint32_t rate)
{
    return rate >= LOWEST_INPUT_RATE && rate <= HIGHEST_INPUT_RATE;
}

/* The chain's rows are samples, with a value for each channel, and `channels` is 1 or 2. Mono is
 * the mean of all channels; where those would cancel, the ones in opposite phase are inverted
 * first. Stereo is the first two, or the only one twice. Samples whose rate and channels are
 * already right are not touched.
 *
 * A mono chain may refuse a read with UTTER_NEED_AUDIO. The resampler passes that on, with the rows
 * that it has made in *count, and may be read again. */
utter_status flow_resample(flow **chain, uint32_t from_rate, uint32_t to_rate, int channels);

/* The rows that it makes of `rows`: the ratio's share to the nearest row, and never none of some.
 */
uint64_t resampled_rows(uint64_t rows, uint32_t from_rate, uint32_t to_rate);

#endif
