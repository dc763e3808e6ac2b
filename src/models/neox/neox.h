#ifndef UTTER_NEOX_NEOX_H
#define UTTER_NEOX_NEOX_H

#include "family/family.h"

extern const family NEOX_FAMILY;

#endif
