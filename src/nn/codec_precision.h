/* What a precision means for a codec: in its matmuls, in memory and in a converted file. */
#ifndef UTTER_NN_CODEC_PRECISION_H
#define UTTER_NN_CODEC_PRECISION_H

#include "nn/net.h"

extern const stage_types CODEC_DECODER;

/* The types where nothing is measured. `auto` never changes codes, so it leaves the encoder and the
 * quantiser in f32. */
typedef struct {
    type_set encoding, decoding;
} codec_precision;

codec_precision codec_precision_of(utter_precision precision);

/* The fewest bytes that so many weights take. */
double codec_weight_bytes(type_set allowed, double parameters);

/* Refuses weights that cannot fit. The back end may be NULL; `model` is for the message. */
utter_status codec_check_memory(const backend *b, const char *model, double bytes);

/* Every codec's stored_type(). At `auto` only a decoder's matrices lose bits, and a quantiser's
 * never do. */
weight_type codec_stored_type(const found_tensor *t, utter_precision precision);

#endif
