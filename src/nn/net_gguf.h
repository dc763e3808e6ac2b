/* Converts any model that is written with net.h: record it with `net.found` set, choose each
 * tensor's type, and write them. The file then holds just what the forward pass asks for. */
#ifndef UTTER_NN_NET_GGUF_H
#define UTTER_NN_NET_GGUF_H

#include "nn/net.h"
#include "weights/gguf_writer.h"

/* Unless the precision is f32, gives 16 bits to the matrices and kernels whose names fit a pattern
 * of fnmatch(). `auto` is F16, which is closer than BF16, but it does not round BF16 again. */
void net_narrow_tensors(found_tensor *found, size_t count, const char *pattern,
                        utter_precision precision);

/* Declares each tensor once, with its steps. The list and its files must last until `out` is
 * finished. */
void net_put_tensors(gguf_writer *out, const found_tensor *found, size_t count);

#endif
