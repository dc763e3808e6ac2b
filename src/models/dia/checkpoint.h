/* Dia's config and tensors, in transformers' layout, Nari Labs' or TTS.cpp's. */
#ifndef UTTER_DIA_CHECKPOINT_H
#define UTTER_DIA_CHECKPOINT_H

#include "family/codec_part.h"
#include "nn/transformer.h"

enum { DIA_PART_MODEL, DIA_PART_CONFIG, DIA_PART_CODEC, DIA_PART_GENERATION };

extern const codec_role DIA_CODEC;

/* The defaults of a model whose files give none. */
#define DIA_USUAL_CFG_SCALE 3
#define DIA_USUAL_TEMPERATURE 1.8
#define DIA_USUAL_TOP_P 0.9
#define DIA_USUAL_TOP_K 50

enum { DIA_MAX_CHANNELS = MATRIX_MAX_SLICES, DIA_MAX_POSITIONS = 1 << 16 };

typedef struct {
    transformer_shape encoder, decoder;
    int text_length, positions;
    int channels, vocabulary; /* codebooks, and the ids of each */
    int32_t eos, pad, bos;    /* The ids below `eos` are codes. */
    int32_t delays[DIA_MAX_CHANNELS];
    int longest_delay;

    /* The first release has the same tensors as that of June, but has RoPE in its
     * cross-attention and samples by other rules. */
    bool april;

    float cfg_scale, temperature, top_p; /* for a request that gives none */
    int top_k;
} dia_config;

utter_status dia_config_from_json(dia_config *c, const char *path);
void dia_config_to_gguf(const dia_config *c, gguf_writer *out);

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
