/* The time of each token, from where the decoder's alignment heads look in the audio. */
#ifndef UTTER_WHISPER_ALIGNMENT_H
#define UTTER_WHISPER_ALIGNMENT_H

#include "models/whisper/decoding.h"

/* For text tokens that `d` has just written from `audio`, of which the first `positions` hold
 * sound. Writes count + 1 positions, which never fall: each token's start, and the last one's end.
 */
utter_status whisper_align(const window_decoder *d, const float *audio, int positions,
                           const int32_t *text, int count, int *times);

#endif
