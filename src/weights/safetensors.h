/* Weights from a safetensors file. */
#ifndef UTTER_WEIGHTS_SAFETENSORS_H
#define UTTER_WEIGHTS_SAFETENSORS_H

#include "weights/table.h"

/* The path decides only for a file that is too short to tell. */
bool safetensors_recognise(cursor file, const char *path);
utter_status safetensors_read(cursor file, weight_table *table);

#endif
