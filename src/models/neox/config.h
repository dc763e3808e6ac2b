/* A GPT-NeoX model's dimensions, from config.json or GGUF keys. */
#ifndef UTTER_NEOX_CONFIG_H
#define UTTER_NEOX_CONFIG_H

#include "family/family.h"
#include "nn/transformer.h"

typedef struct {
    transformer_shape shape;
    int context;
    bool parallel; /* Attention and the MLP read the same input. */
    bool tied;     /* The embeddings may stand for the output matrix. */
    /* The end tokens that the files state, often wrongly. There is room for two lists, and one more
     * id. */
    int32_t end_tokens[2 * MAX_END_TOKENS + 1];
    int end_token_count;
    int doubtful_end_tokens; /* The first so many are from config.json or another converter. */
} neox_config;

utter_status neox_config_from_json(neox_config *c, const char *path);
utter_status neox_config_from_gguf(neox_config *c, const weight_file *file);

/* Adds the end tokens of a generation_config.json. */
utter_status neox_config_read_generation(neox_config *c, const char *path);

void neox_config_to_gguf(const neox_config *c, gguf_writer *out);

#endif
