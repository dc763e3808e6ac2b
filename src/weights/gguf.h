/* Weights and metadata from a GGUF file. */
#ifndef UTTER_WEIGHTS_GGUF_H
#define UTTER_WEIGHTS_GGUF_H

#include "weights/metadata.h"

bool gguf_recognise(cursor file);
utter_status gguf_read(cursor file, weight_table *table, metadata *keys);

#endif
