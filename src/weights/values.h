/* Stored numbers to f32. */
#ifndef UTTER_WEIGHTS_VALUES_H
#define UTTER_WEIGHTS_VALUES_H

#include "weights/weights.h"

/* Converts `count` unaligned values of any type but WEIGHT_OTHER. False if one is not finite. */
bool values_to_f32(weight_type type, const uint8_t *stored, size_t count, float *values);

#endif
