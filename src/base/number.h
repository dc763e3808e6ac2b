#ifndef UTTER_BASE_NUMBER_H
#define UTTER_BASE_NUMBER_H

#include "base/error.h"

/* The decimal mark is a point, whatever the host program's locale. NaN if it is no number. */
utter_status parse_number(const char *text, double *value);

#endif
