/* What a precision means for a codec: in its matmuls, in memory and in a converted file. */
#ifndef UTTER_NN_CODEC_PRECISION_H
#define UTTER_NN_CODEC_PRECISION_H

#include "nn/net_gguf.h"

/* `auto` never changes codes, so it leaves the encoder and the quantiser in f32. */
typedef struct {
    type_set encoding, decoding;
} codec_precision;

/* `model` names the codec in an error message. */
utter_status codec_precision_of(utter_precision precision, const char *model, codec_precision *out);

/* The fewest bytes that so many weights take. */
double codec_weight_bytes(type_set allowed, double parameters);

/* Refuses weights that cannot fit. The back end may be NULL. */
utter_status codec_check_memory(const backend *b, const char *model, double bytes);

/* Takes a prefix off the names in a list of found_tensor, since GGUF allows only 63 bytes. */
void codec_drop_root(buffer *found, const char *root);

/* As net_put_tensors(), for a list of found_tensor. Chooses each tensor's type and shortens its
 * name. At `auto` only a decoder's matrices lose bits, and a quantiser's never do. */
void codec_put_tensors(gguf_writer *out, buffer *found, utter_precision precision);

/* The memory that must outlive the writing of a converted codec. Starts zeroed; free it even after
 * a failure. */
typedef struct declared_codec {
    weight_file *file;
    buffer found;
} declared_codec;

void declared_codec_free(declared_codec *d);

#endif
