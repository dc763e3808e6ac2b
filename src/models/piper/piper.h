/* Piper's voices: espeak-ng phonemes into VITS, from the published .onnx and .onnx.json. */
#ifndef UTTER_PIPER_PIPER_H
#define UTTER_PIPER_PIPER_H

#include "models/family.h"

extern const family PIPER_FAMILY;

#endif
