/* The GPU back end, which hands our ops to ggml. Without ggml, absent.c stands in for it. */
#ifndef UTTER_GGML_GPU_H
#define UTTER_GGML_GPU_H

#include "graph/backend.h"

enum { GGML_CPU_DEVICE = -1 }; /* The other indices are those of utter_gpu_at(). */

/* Fails unless there is such a device. The name is for the message. */
utter_status gpu_check(const char *name, int index);

/* The index must have passed gpu_check(). The threads load weights, and run the ops that the device
 * lacks. */
utter_status gpu_backend_open(int index, int threads, backend **out);

#endif
