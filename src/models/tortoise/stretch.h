/* Linear interpolation in time, as PyTorch's interpolate() does it with a scale factor. */
#ifndef UTTER_TORTOISE_STRETCH_H
#define UTTER_TORTOISE_STRETCH_H

#include "base/flow.h"

/* n rows become floor(n * factor), for a factor of at least 1. It reads only as far as it must. */
utter_status flow_stretch(flow **chain, double factor);

#endif
