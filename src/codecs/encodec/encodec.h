/* EnCodec at 24 kHz, from the hub's files, the maker's checkpoint, encodec.cpp's file or GGUF. */
#ifndef UTTER_ENCODEC_ENCODEC_H
#define UTTER_ENCODEC_ENCODEC_H

#include "family/family.h"

enum { ENCODEC_PART_MODEL, ENCODEC_PART_CONFIG }; /* The config's path may be NULL. */

extern const family ENCODEC_FAMILY;

#endif
