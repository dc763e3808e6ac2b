#ifndef UTTER_DIA_CONVERT_H
#define UTTER_DIA_CONVERT_H

#include "family/family.h"

/* Writes transformers' layout, with the codec beside it. */
utter_status dia_convert(const model_source *from, gguf_writer *out);

#endif
