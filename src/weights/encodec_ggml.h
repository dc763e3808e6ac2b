/* Weights from encodec.cpp's ggml-model.bin. */
#ifndef UTTER_WEIGHTS_ENCODEC_GGML_H
#define UTTER_WEIGHTS_ENCODEC_GGML_H

#include "weights/table.h"

/* False for other programs' GGML files, which have the same magic number. */
bool encodec_ggml_recognise(cursor file);
utter_status encodec_ggml_read(cursor file, weight_table *table);

#endif
