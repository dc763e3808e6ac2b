/* ACE-Step's tokenizer and detokenizer, each a small Qwen3 that sees all of one group.
 *
 *   latents [5 T][64] ─ linear ─ pooling transformer ─ linear ─▶ [T][6], for FSQ to round
 *   FSQ's values [T][6] ─ linear ─ expanding transformer ─ linear ─▶ hints [5 T][64] */
#ifndef UTTER_ACESTEP_TOKENIZER_H
#define UTTER_ACESTEP_TOKENIZER_H

#include "codecs/acestep/fsq.h"
#include "graph/runner.h"
#include "nn/transformer.h"

enum { ACESTEP_MAX_GROUP = 32 };

/* The settings that the tensors cannot tell. */
typedef struct {
    uint32_t sample_rate;
    int frames_per_code;
    int window; /* of attention in the even layers; 0 for the text encoder, which is causal */
    float epsilon, rope_theta;
    fsq quantiser;
    bool is_turbo;
} acestep_config;

/* ---- Qwen3 stacks, of which the music model is made too -------------------------------------- */

/* The shape of the layers that have these names in n->file. */
utter_status qwen3_measure(transformer_shape *s, net *n, const transformer_names *names, int width,
                           const acestep_config *config);

/* Loads STEMlayers and STEMnorm, in the types n->allowed. */
utter_status qwen3_load(transformer *t, net *n, name stem, int width, const acestep_config *config);

/* Appends a tensor [1][rows][t->width] of n->file. */
utter_status append_learned(net *n, name tensor_name, int rows, row_table *t);

/* ---- The tokenizer and the detokenizer ------------------------------------------------------- */

/* Where a network's tensors are. Without a root, they have diffusers' or our shorter names. */
typedef struct {
    const weight_file *file; /* NULL if it has none */
    const char *root;
} acestep_place;

#define TOKENIZER_ROOT "tokenizer."
#define DETOKENIZER_ROOT "detokenizer."

/* `file` may be NULL. */
acestep_place tokenizer_in(const weight_file *file);
acestep_place detokenizer_in(const weight_file *file);

/* Enough rows to repay fetching the weights, and under the ten seconds of music at which memory
 * should stop growing. */
enum { GROUPS_PER_PASS = 48 };

/* A transformer that sees one group at a time, which is the F frames of one code:
 *   pooling     F rows follow the one learned row, whose output is the result
 *   otherwise   one row is added to each of the F learned rows, and all are the result */
typedef struct {
    transformer body;
    bool pools;
    int frames;
    row_table learned; /* [1 or F][width] */
} group_transformer;

/* The tokenizer or the detokenizer. Starts zeroed. */
typedef struct {
    graph *before, *after;
    group_transformer groups;
    int latent_width;
} acestep_stack;

/* The transformer's matmuls take n->allowed, and the linear layers around it are f32. Both calls
 * change n->file. Call acestep_stack_free() in any case. */
utter_status tokenizer_load(acestep_stack *s, net *n, acestep_place tokenizer,
                            const acestep_config *config);
utter_status detokenizer_load(acestep_stack *s, net *n, acestep_place tokenizer,
                              acestep_place detokenizer, const acestep_config *config);
void acestep_stack_free(acestep_stack *s);

/* Nearly all of a network's weights, counted without reading them. */
double tokenizer_parameters(acestep_place tokenizer);
double detokenizer_parameters(acestep_place detokenizer);

/* The chain must hold whole groups. */
utter_status flow_stack(flow **chain, const acestep_stack *s, const flow_setting *how);

#endif
