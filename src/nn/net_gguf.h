/* Converts any model that is written with net.h: record it with `net.found` set, choose each
 * tensor's type, and write them. The file then holds just what the forward pass asks for. */
#ifndef UTTER_NN_NET_GGUF_H
#define UTTER_NN_NET_GGUF_H

#include "nn/net.h"
#include "weights/gguf_writer.h"

/* Declares each tensor once, with its stride and dilation. The list and its files must last until
 * `out` is finished. */
void net_put_tensors(gguf_writer *out, const found_tensor *found, size_t count);

/* net_put_tensors() with the types that `choose` gives. Also finishes the file. */
typedef weight_type stored_type_fn(const found_tensor *t, utter_precision precision);
utter_status net_write_tensors(gguf_writer *out, buffer *found, stored_type_fn *choose,
                               utter_precision precision);

#endif
