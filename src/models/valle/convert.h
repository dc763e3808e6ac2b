/* Writes VALL-E under its maker's names, with its codec and its vocoder, as one GGUF file. */
#ifndef UTTER_VALLE_CONVERT_H
#define UTTER_VALLE_CONVERT_H

#include "family/family.h"

utter_status valle_convert(const model_source *from, gguf_writer *out);

#endif
