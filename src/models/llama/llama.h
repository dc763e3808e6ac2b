#ifndef UTTER_LLAMA_LLAMA_H
#define UTTER_LLAMA_LLAMA_H

#include "family/family.h"

extern const family LLAMA_FAMILY;

#endif
