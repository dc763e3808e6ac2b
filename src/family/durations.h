/* The pace of a model that decides how many frames each symbol lasts. */
#ifndef UTTER_FAMILY_DURATIONS_H
#define UTTER_FAMILY_DURATIONS_H

#include "base/common.h"

/* Scales a model's predicted lengths, which must be finite, so that the frames sum to `total` once
 * the model's own rounding has been applied. Dividing them by the speed would miss it: most symbols
 * last only a frame or two. No symbol has 0 frames, unless there are fewer frames than symbols. */
void durations_fit(const float *lengths, int count, float (*rounded)(float), int64_t total,
                   int32_t *frames);

#endif
