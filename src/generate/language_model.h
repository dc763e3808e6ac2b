/* A text model in transformers' layout, which leaves a family only its config and its layer. */
#ifndef UTTER_GENERATE_LANGUAGE_MODEL_H
#define UTTER_GENERATE_LANGUAGE_MODEL_H

#include "family/family.h"
#include "generate/scheduler.h"

/* The files of a folder that transformers saved, for a family's `parts` and part_file(). */
enum { LM_PART_MODEL, LM_PART_CONFIG, LM_PART_TOKENIZER, LM_PART_GENERATION };
extern const char *const LM_PARTS[];
char *lm_part_file(const char *main_file, int part);

/* A model's tensors. The family owns all that this points to. */
typedef struct {
    const weight_file *file;
    const transformer_shape *shape;
    const transformer_names *names;
    matrix embeddings, output; /* [V][width] */
    /* [width], or NULL. The maker's output matrix is `output` with this added to every row. */
    float *centre;
} lm_weights;

/* Sets the two matrices from the first three fields, and refuses a file with too many layers. If
 * the model is `tied`, the embeddings stand for an output matrix that the file lacks. */
utter_status lm_find_matrices(lm_weights *w, const char *embeddings, const char *output, bool tied);

/* Refuses a tokenizer with ids that the embeddings lack. */
utter_status lm_check_tokenizer(const lm_weights *w, const bpe *tokenizer);

typedef struct {
    stage_types body, keys, head; /* `keys` is for the products that make queries and keys. */
    bool keeps_blocks;            /* A file's own blocks stay so, where the precision allows. */
} lm_stages;

/* Refuses a model that cannot fit, before it loads. */
utter_status lm_check_memory(const lm_weights *w, const model_source *from,
                             const lm_stages *stages);

/* The start of a text family's own model struct. */
typedef struct {
    text_model shared; /* first, so that the pointers convert */
    const lm_weights *weights;
    decoder decoder;
    scheduler *scheduler;
    buffer textless;      /* int32: the ids that have no text, and are never chosen */
    size_t longest_token; /* in bytes */
} language_model;

/* Loads the body and the head, and sets the vocabulary and types of m->shared, which must have its
 * tokenizer and context. `w` must outlive the model, which is the layer's b->config. Call lm_free()
 * in any case. */
utter_status lm_load(language_model *m, const lm_weights *w, const model_source *from,
                     const lm_stages *stages, transformer_layer *layer);
void lm_free(language_model *m); /* Accepts a zeroed one. */

static inline const language_model *lm_of(const text_model *model)
{
    return (const language_model *)model;
}

/* The ids must be valid. */
utter_status lm_add_tokens(const language_model *m, branch *b, const int32_t *ids, int count);

/* Turns the head's output for a state into the maker's logits. */
void lm_restore_centre(const language_model *m, const float *state, float *logits);

/* Runs ids after those that a branch has had, and leaves their logits in p->logits: [count][V]. */
utter_status lm_logits(const language_model *m, decoder_pass *p, branch *b, const int32_t *ids,
                       int count);

bool lm_is_end_token(const language_model *m, int32_t id);

#endif
