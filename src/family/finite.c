#include "family/finite.h"

#include <math.h>

utter_status check_finite(const float *values, size_t count)
{
    int strays = 0;
    for (size_t i = 0; i < count; i++)
        strays |= !isfinite(values[i]);
    return strays ? fail_not_finite() : UTTER_OK;
}
