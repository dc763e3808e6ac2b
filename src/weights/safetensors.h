/* Weights from a safetensors file. */
#ifndef UTTER_WEIGHTS_SAFETENSORS_H
#define UTTER_WEIGHTS_SAFETENSORS_H

#include <jansson.h>

#include "weights/table.h"

/* The path decides only for a file that is too short to tell. */
bool safetensors_recognise(cursor file, const char *path);

/* If `notes` is not NULL it gets the file's __metadata__, if any, for the caller to release. */
utter_status safetensors_read(cursor file, weight_table *table, json_t **notes);

#endif
