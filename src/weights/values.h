/* Stored numbers to f32. */
#ifndef UTTER_WEIGHTS_VALUES_H
#define UTTER_WEIGHTS_VALUES_H

#include "weights/weights.h"

/* 1 unless the type is quantised. */
size_t values_per_block(weight_type type);

/* The size of `count` values, in whole blocks; 0 for WEIGHT_OTHER. */
size_t values_bytes(weight_type type, size_t count);

/* Converts `count` unaligned values, in whole blocks, of any type but WEIGHT_OTHER. False if a
 * value is not finite. */
bool values_to_f32(weight_type type, const uint8_t *stored, size_t count, float *values);

#endif
