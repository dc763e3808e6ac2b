/* Dia's two transformers, from ids to logits. */
#ifndef UTTER_DIA_NETWORK_H
#define UTTER_DIA_NETWORK_H

#include "generate/scheduler.h"
#include "models/dia/checkpoint.h"

typedef struct {
    stage_types encoder, decoder, keys, head, embeddings;
} dia_stages;

extern const dia_stages DIA_STAGES;

typedef struct {
    dia_checkpoint checkpoint;
    transformer encoder;
    decoder decoder; /* Its head gives [channels][vocabulary]. */
    scheduler *scheduler;
    branch unguided; /* has only the context, of one row, that stands for no text */
    type_set types;
} dia_network;

/* Starts zeroed. Call dia_network_free() in any case. */
utter_status dia_network_load(dia_network *d, const model_source *from);
void dia_network_free(dia_network *n);

/* Gives a branch of the decoder the context of a text. `encoder` is a pass of n->encoder. */
utter_status dia_encode_text(const dia_network *n, transformer_pass *encoder, const char *tokens,
                             int count, branch *b);

/* Adds a row of the decoder's input: an id for each channel. */
utter_status dia_add_row(const dia_network *n, branch *b, const int32_t *ids);

#endif
