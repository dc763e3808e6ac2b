/* Gain, loudness and peaks. */
#ifndef UTTER_AUDIO_LOUDNESS_H
#define UTTER_AUDIO_LOUDNESS_H

#include "base/common.h"
#include "base/error.h"

/* Peaks above the knee bend smoothly towards full scale, instead of clipping. */
void apply_gain(float *samples, size_t count, float gain);

/* Keeps sound in a temporary file while measuring its loudness (ITU-R BS.1770), and then gives the
 * sound back at the wanted loudness. A limiter holds its true peak under -2 dB, which leaves room
 * for the overshoot of a lossy format. */
typedef struct leveller leveller;

/* For 1 or 2 channels. Free *out even on failure. */
utter_status leveller_open(uint32_t rate, uint32_t channels, float lufs, leveller **out);
void leveller_free(leveller *l); /* Accepts NULL. */

utter_status leveller_write(leveller *l, const float *samples, size_t frames);

enum { LEVELLER_BLOCK = 2048 }; /* frames */

/* Gives the next block, after the last write. *frames is 0 at the end. */
utter_status leveller_read(leveller *l, float *samples, size_t *frames);

#endif
