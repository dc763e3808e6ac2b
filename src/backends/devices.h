/* From the name of a device to its back end.
 *
 * The names are "cpu", "gpu:N", "gpu" for gpu:0, and "ggml-cpu", which runs the GPU back end on
 * ggml's own CPU device so that any machine can test it. NULL is $UTTER_DEVICE, or else "cpu". */
#ifndef UTTER_BACKENDS_DEVICES_H
#define UTTER_BACKENDS_DEVICES_H

#include "graph/backend.h"

/* Fails unless this build and machine have the device. */
utter_status device_check(const char *name);

utter_status backend_open(const char *name, int threads, backend **out);

/* Differs wherever a back end's packing or rounding may: for the CPU, by its kernels. */
const char *device_variant(const char *name);

#endif
