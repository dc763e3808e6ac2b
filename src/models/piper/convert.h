/* A voice as one GGUF file: its tensors under their PyTorch names, and its settings as a key. */
#ifndef UTTER_PIPER_CONVERT_H
#define UTTER_PIPER_CONVERT_H

#include "family/family.h"

utter_status piper_convert(const model_source *from, gguf_writer *out);

#endif
