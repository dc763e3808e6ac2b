/* The table of model families. */
#ifndef UTTER_API_FAMILIES_H
#define UTTER_API_FAMILIES_H

#include "family/family.h"

extern const family *const FAMILIES[]; /* ends with NULL */

/* Says that the family's models lack this UTTER_CAN_* bit, and names a model that has it. */
utter_status fail_ability(const family *f, uint32_t ability);

#endif
