/* Gives linear layers and LSTMs back the names and layouts that they had in PyTorch. */
#ifndef UTTER_WEIGHTS_ONNX_LAYERS_H
#define UTTER_WEIGHTS_ONNX_LAYERS_H

#include "weights/table.h"

/* `layer` is the module's name and a dot. Each adds copies to the table, unless the node's operands
 * are not tensors of the right shapes whose names were lost. */
utter_status onnx_restore_linear(weight_table *table, const char *layer, const weight_node *node);
utter_status onnx_restore_lstm(weight_table *table, const char *layer, const weight_node *node);

#endif
