/* Converts any model that is written with net.h: record it with `net.found` set, choose each
 * tensor's type, and write them. The file then holds just what the forward pass asks for. */
#ifndef UTTER_NN_NET_GGUF_H
#define UTTER_NN_NET_GGUF_H

#include "nn/net.h"
#include "weights/gguf_writer.h"

/* Declares each tensor once, with its steps. The list and its files must last until `out` is
 * finished. */
void net_put_tensors(gguf_writer *out, const found_tensor *found, size_t count);

#endif
