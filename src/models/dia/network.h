/* Dia's two transformers, from ids to logits. */
#ifndef UTTER_DIA_NETWORK_H
#define UTTER_DIA_NETWORK_H

#include "models/dia/checkpoint.h"
#include "nn/precision.h"

typedef struct {
    stage_types encoder, decoder, keys, head, embeddings;
} dia_stages;

extern const dia_stages DIA_STAGES;

typedef struct {
    dia_checkpoint checkpoint;
    transformer encoder, decoder;
    graph *head;     /* [T][width] -> [T][channels * vocabulary] */
    kv_cache *blank; /* the context, of one row, that stands for no text */
    type_set types;
} dia_network;

/* Starts zeroed. Call dia_network_free() in any case. */
utter_status dia_network_load(dia_network *d, const model_source *from);
void dia_network_free(dia_network *n);

/* The working memory of one request. */
typedef struct {
    const dia_network *network;
    transformer_pass encoder, decoder;
    runner *head;
    buffer rows; /* [T][width]: the embeddings, and then a transformer's output */
} dia_pass;

/* `cancel` may be NULL. Call dia_pass_free() in any case. */
utter_status dia_pass_init(dia_pass *p, const dia_network *n, const atomic_bool *cancel);
void dia_pass_free(dia_pass *p);

/* What the decoder attends to, for the back end to free. */
utter_status dia_encode_text(dia_pass *p, const char *tokens, int count, kv_cache **context);

/* `ids` is [all the sequences' rows][channels]. Unless it is NULL, `logits` gets
 * [the same rows][channels][vocabulary]. */
utter_status dia_feed(dia_pass *p, sequence *sequences, int count, const int32_t *ids,
                      float *logits);

#endif
