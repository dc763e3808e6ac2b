/* Vocos for EnCodec's codes, which it decodes only, from its pytorch_model.bin or from GGUF. */
#ifndef UTTER_VOCOS_VOCOS_H
#define UTTER_VOCOS_VOCOS_H

#include "family/family.h"

extern const family VOCOS_FAMILY;

#endif
