/* Weights from an ONNX file. */
#ifndef UTTER_WEIGHTS_ONNX_H
#define UTTER_WEIGHTS_ONNX_H

#include "weights/table.h"

bool onnx_recognise(cursor file);
utter_status onnx_read(cursor file, weight_table *table);

#endif
