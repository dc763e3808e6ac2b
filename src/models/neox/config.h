/* A GPT-NeoX model's dimensions, from config.json or GGUF keys. */
#ifndef UTTER_NEOX_CONFIG_H
#define UTTER_NEOX_CONFIG_H

#include "nn/transformer.h"
#include "weights/gguf_writer.h"

typedef struct {
    transformer_shape shape;
    int context;
    bool tied;         /* The embeddings may stand for the output matrix. */
    int32_t end_token; /* as the file has it, which is often wrong; -1 for none */
} neox_config;

utter_status neox_config_from_json(neox_config *c, const char *path);
utter_status neox_config_from_gguf(neox_config *c, const weight_file *file);
void neox_config_to_gguf(const neox_config *c, gguf_writer *out);

#endif
