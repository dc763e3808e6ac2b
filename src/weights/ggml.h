/* Weights from the GGML files of encodec.cpp and tortoise.cpp. */
#ifndef UTTER_WEIGHTS_GGML_H
#define UTTER_WEIGHTS_GGML_H

#include "weights/table.h"

/* False for other programs' GGML files, which have the same magic number. */
bool ggml_file_recognise(cursor file);
utter_status ggml_file_read(cursor file, weight_table *table);

#endif
