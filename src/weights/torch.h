/* Weights from a file that torch.save wrote. */
#ifndef UTTER_WEIGHTS_TORCH_H
#define UTTER_WEIGHTS_TORCH_H

#include "weights/table.h"

/* Also true of the form from before the zip file, which torch_read() refuses. */
bool torch_recognise(cursor file);
utter_status torch_read(cursor file, weight_table *table);

#endif
