/* Writes a GPT-NeoX model in the layout of today's llama.cpp. */
#ifndef UTTER_NEOX_CONVERT_H
#define UTTER_NEOX_CONVERT_H

#include "family/family.h"

utter_status neox_convert(const model_source *from, gguf_writer *out);

#endif
