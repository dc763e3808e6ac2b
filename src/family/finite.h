/* The check of a network's output. Finite weights can still overflow, and a clamp or an argmax
 * would hide the overflow. */
#ifndef UTTER_FAMILY_FINITE_H
#define UTTER_FAMILY_FINITE_H

#include "base/error.h"

#define fail_not_finite()                                                                          \
    fail(UTTER_EFORMAT, "the model gives values that are not numbers; its files or the voice's "   \
                        "may be damaged, so download them again")

utter_status check_finite(const float *values, size_t count);

#endif
