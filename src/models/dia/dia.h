#ifndef UTTER_DIA_DIA_H
#define UTTER_DIA_DIA_H

#include "family/family.h"

extern const family DIA_FAMILY;

#endif
