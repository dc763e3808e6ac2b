#ifndef UTTER_NEOX_NEOX_H
#define UTTER_NEOX_NEOX_H

#include "models/family.h"

extern const family NEOX_FAMILY;

#endif
