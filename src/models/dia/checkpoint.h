/* Dia's tensors, in transformers' layout, Nari Labs' or TTS.cpp's. */
#ifndef UTTER_DIA_CHECKPOINT_H
#define UTTER_DIA_CHECKPOINT_H

#include "family/codec_part.h"
#include "models/dia/config.h"

enum { DIA_PART_MODEL, DIA_PART_CONFIG, DIA_PART_CODEC, DIA_PART_GENERATION };

extern const codec_role DIA_CODEC;

typedef struct {
    transformer_names encoder, decoder;
    const char *text_embeddings, *embeddings, *heads;
    bool split_embeddings, split_heads; /* into NAME.CHANNEL */
    bool inputs_first, bare_names;      /* as in net.h */
} dia_layout;

extern const dia_layout DIA_HUB_LAYOUT;

typedef struct {
    weight_file *file;
    dia_config config;
    dia_layout layout;
    name rooted[7];           /* its outer names, after whatever precedes them in this file */
    matrix text_embeddings;   /* a row for each byte */
    matrix embeddings, heads; /* a row for each id of each channel in turn */
} dia_checkpoint;

bool dia_recognises(const weight_file *file);

/* Starts zeroed, and may not move once open. The caller closes c->file in any case. */
utter_status dia_checkpoint_open(dia_checkpoint *c, const model_source *from);

/* For finding the transformers' tensors. */
net dia_checkpoint_net(const dia_checkpoint *c, backend *b);

#endif
