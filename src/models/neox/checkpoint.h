/* A GPT-NeoX model's files in either layout, open and checked against each other. */
#ifndef UTTER_NEOX_CHECKPOINT_H
#define UTTER_NEOX_CHECKPOINT_H

#include "generate/language_model.h"
#include "models/neox/config.h"

#define NEOX_KEY_CENTRE "utter.output_centre"

typedef struct {
    weight_file *file;
    neox_config config;
    transformer_names names;
    lm_weights weights;
    bpe *tokenizer;
} neox_checkpoint;

extern const transformer_names NEOX_GGUF_NAMES;
extern const lm_stages NEOX_STAGES;

/* *c starts zeroed. Call neox_checkpoint_close() in any case. */
utter_status neox_checkpoint_open(neox_checkpoint *c, const model_source *from);
utter_status neox_checkpoint_open_tokenizer(neox_checkpoint *c, const model_source *from);
void neox_checkpoint_close(neox_checkpoint *c);

/* The rows of Pythia's output matrix share a part many times larger than their differences. Taking
 * it out before rounding halves the error of 8 bits. Blocks that run unchanged are left alone. */
utter_status neox_checkpoint_centre(neox_checkpoint *c);

#endif
