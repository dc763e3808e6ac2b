/* Weights from a file that torch.save wrote. */
#ifndef UTTER_WEIGHTS_TORCH_H
#define UTTER_WEIGHTS_TORCH_H

#include <jansson.h>

#include "weights/table.h"

/* Also true of the form from before the zip file, which torch_read() refuses. */
bool torch_recognise(cursor file);

/* If `notes` is not NULL it gets an object, for the caller to release, of the integers in the
 * checkpoint's dictionaries. They are named as tensors are. */
utter_status torch_read(cursor file, weight_table *table, json_t **notes);

#endif
