#ifndef UTTER_ACESTEP_ACESTEP_H
#define UTTER_ACESTEP_ACESTEP_H

#include "family/family.h"

extern const family ACESTEP_FAMILY;

#endif
