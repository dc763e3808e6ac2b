/* Kokoro as one GGUF file, without its voices. */
#ifndef UTTER_KOKORO_CONVERT_H
#define UTTER_KOKORO_CONVERT_H

#include "family/family.h"

utter_status kokoro_convert(const model_source *from, gguf_writer *out);

#endif
