/* The table of model families. */
#ifndef UTTER_API_FAMILIES_H
#define UTTER_API_FAMILIES_H

#include "family/family.h"

extern const family *const FAMILIES[]; /* ends with NULL */

#endif
