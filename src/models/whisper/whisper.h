#ifndef UTTER_WHISPER_H
#define UTTER_WHISPER_H

#include "family/family.h"

extern const family WHISPER_FAMILY;

#endif
