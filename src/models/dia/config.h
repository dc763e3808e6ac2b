/* Dia's sizes and sampling, from either release's JSON files or from a GGUF file. */
#ifndef UTTER_DIA_CONFIG_H
#define UTTER_DIA_CONFIG_H

#include "nn/transformer.h"
#include "weights/gguf_writer.h"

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

/* TTS.cpp's keys, and our own for what those leave out. */
utter_status dia_config_from_gguf(dia_config *c, const weight_file *file);

/* Follows either of those. Over the release's published values go those of a converted `file`, and
 * over them those of a generation_config.json, whose path may be NULL. */
utter_status dia_config_read_sampling(dia_config *c, const weight_file *file, const char *path);

void dia_config_to_gguf(const dia_config *c, gguf_writer *out);

#endif
