/* A GPT-NeoX model's dimensions, from config.json or GGUF keys. */
#ifndef UTTER_NEOX_CONFIG_H
#define UTTER_NEOX_CONFIG_H

#include "family/family.h"
#include "nn/transformer.h"

typedef struct {
    transformer_shape shape;
    int context;
    bool tied; /* The embeddings may stand for the output matrix. */
    /* As the file has them, which is often wrong. There is room for one more. */
    int32_t end_tokens[MAX_END_TOKENS + 1];
    int end_token_count;
} neox_config;

utter_status neox_config_from_json(neox_config *c, const char *path);
utter_status neox_config_from_gguf(neox_config *c, const weight_file *file);
void neox_config_to_gguf(const neox_config *c, gguf_writer *out);

#endif
