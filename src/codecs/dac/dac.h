#ifndef UTTER_DAC_DAC_H
#define UTTER_DAC_DAC_H

#include "family/family.h"

extern const family DAC_FAMILY;

#endif
