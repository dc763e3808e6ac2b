/* Loads a codec's decoder at a measured precision (see nn/verdict.h). */
#ifndef UTTER_FAMILY_CODEC_DECODER_H
#define UTTER_FAMILY_CODEC_DECODER_H

#include "family/family.h"
#include "nn/net.h"

typedef struct {
    const family *family;
    codec *model;
    /* Records the decoder. The model must then have its sizes, and be able to decode. */
    utter_status (*record)(codec *model, net *n, const void *user);
    const void *user;
    double probe_seconds;
} codec_decoder;

/* The probe decodes random codes, so the model must have loaded its dequantiser, whichever steps
 * are wanted. A codec that gives hints decodes noise, which is what a VAE's latents are trained to
 * be. */
utter_status codec_load_decoder(net *n, codec_decoder decoder);

#endif
