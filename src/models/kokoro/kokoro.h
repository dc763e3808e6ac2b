#ifndef UTTER_KOKORO_KOKORO_H
#define UTTER_KOKORO_KOKORO_H

#include "family/family.h"

#define KOKORO_MAIN_FILE "onnx/model.onnx"
#define KOKORO_CHECKPOINT "kokoro-v1_0.pth" /* in the maker's own repository */

extern const family KOKORO_FAMILY;

#endif
