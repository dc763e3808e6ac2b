/* Chooses a text model's tokens, as a generation that shares its steps with other requests. */
#ifndef UTTER_COMPLETE_WRITER_H
#define UTTER_COMPLETE_WRITER_H

#include "generate/language_model.h"
#include "generate/sampler.h"

typedef struct shared_prefix shared_prefix;

typedef struct {
    setting_values settings;
    uint64_t seed;
    uint32_t flags;         /* of utter_complete_options */
    int top;                /* tokens in each token's scores, as in scores.h */
    byte_string logit_bias; /* utter_token_value */
} writer_rules;

typedef struct {
    generation generation; /* first, so that the pointers convert */
    generator generator;
    const language_model *model;
    writer_rules rules;
    buffer logit_bias; /* the copy that the rules point to */
    sampler *sampler;
    float *raw_logits; /* [vocabulary], if the model's tokens are scored */
    bool *is_present;  /* [vocabulary]; all false between steps */
    shared_prefix *prefix;
    buffer scores; /* for the caller to take */
    bool has_read; /* any of its context */

    bool is_writing; /* The next three fields are then the generation's, which may be ahead. */
    buffer tokens;   /* int32: the whole context */
    int turn_start;  /* the first of the tokens that the model wrote in this turn */
    int ended_at;    /* where the end token last came, and so may not come again */
} token_writer;

/* `w` starts zeroed, and may not move. Call writer_free() in any case. */
utter_status writer_init(token_writer *w, const language_model *m, const writer_rules *rules,
                         const atomic_bool *cancel);
void writer_free(token_writer *w);

/* Lets the writer share other requests' steps from now on. The context must have room. */
utter_status writer_resume(token_writer *w);

/* The next token. An end token stays out of the context, where it would tell the model to forget
 * the text. */
utter_status writer_next(token_writer *w, int32_t *id);

/* Forgets any tokens after the first `count`, which is at least 1. */
void writer_stop(token_writer *w, int count);

/* Reads a stopped writer's context but for its last token, and scores it if the rules ask. */
utter_status writer_read_prompt(token_writer *w);

/* Gives a new writer the context of one that has just read it. */
utter_status writer_fork(token_writer *w, const token_writer *from);

#endif
