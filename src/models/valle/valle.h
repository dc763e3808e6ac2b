/* VALL-E, from its maker's .sft file, its hub export or GGUF. */
#ifndef UTTER_VALLE_VALLE_H
#define UTTER_VALLE_VALLE_H

#include "family/family.h"

#define VALLE_MAIN_FILE "models/ckpt/ar+nar-len-llama-8/ckpt/fp32.sft"

extern const family VALLE_FAMILY;

#endif
