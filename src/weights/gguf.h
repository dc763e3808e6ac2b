/* Weights and metadata from a GGUF file. */
#ifndef UTTER_WEIGHTS_GGUF_H
#define UTTER_WEIGHTS_GGUF_H

#include "weights/metadata.h"

#define GGUF_ALIGNMENT_KEY "general.alignment"
enum { GGUF_ALIGNMENT = 32 }; /* unless that key says otherwise */

bool gguf_recognise(cursor file);
utter_status gguf_read(cursor file, weight_table *table, metadata *keys);

/* ggml's code for any type but WEIGHT_OTHER. */
uint32_t gguf_type_code(weight_type type);

#endif
