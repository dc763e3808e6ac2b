/* The shell of every model that writes a step at a time:
 *
 *   ids ─ embeddings ─▶ rows [T][width] ─ body ─▶ states [T][width] ─ a head ─▶ logits [T][V]
 *
 * A step reads few rows of the embeddings, so they stay in the model's file. */
#ifndef UTTER_GENERATE_DECODER_H
#define UTTER_GENERATE_DECODER_H

#include "nn/transformer.h"

enum { MOST_HEADS = 12 };

typedef struct {
    transformer body;
    graph *heads[MOST_HEADS]; /* [T][width] -> [T][V]; NULL for a head that the model lacks */
} decoder;

/* Refuses a body that cannot fit in memory, and else loads it. */
utter_status decoder_load_body(decoder *d, net *n, const transformer_stack *stack);

/* Loads a linear head in the types n->allowed. */
utter_status decoder_load_head(decoder *d, net *n, int head, matrix weights);
void decoder_free(decoder *d); /* Accepts a zeroed decoder. */

static inline int decoder_outputs(const decoder *d, int head)
{
    return graph_outputs(d->heads[head]).items[0]->channels;
}

/* ---- Input ----------------------------------------------------------------------------------- */

/* One sequence, with the rows that wait for the next pass. Starts zeroed. */
typedef struct {
    sequence sequence;   /* `rows` counts the waiting rows. */
    buffer x, positions; /* of the waiting rows: [rows][width] and int32 [rows] */
    int32_t position;    /* of the next row to be added */
    kv_cache *context;   /* sequence.context, if the branch owns it */
} branch;

utter_status branch_add_row(branch *b, const float *row, int width);

/* Adds the row of `id` in a table of embeddings. */
utter_status branch_add_token(branch *b, const matrix *table, int32_t id);

/* Sums the row of `id` into the last waiting row. */
utter_status branch_sum_token(branch *b, const matrix *table, int32_t id);

void branch_drop_rows(branch *b);

/* Gives the branch a cache with room for that many positions. A branch with no cache can run only
 * once. */
utter_status branch_reserve(branch *b, const decoder *d, int positions);

/* Gives the branch what cross-attention needs of x, which is [rows][context_width]. */
utter_status branch_set_context(branch *b, const decoder *d, const float *x, int rows,
                                const atomic_bool *cancel);

/* Makes an empty branch go on from where `from` stands, with a copy of its cache. `from` has no
 * waiting rows. */
utter_status branch_fork(branch *b, const decoder *d, const branch *from);

/* Makes an empty branch follow the cache of `prefix`, which then may not change. */
void branch_follow(branch *b, const branch *prefix);

void branch_free(branch *b, const decoder *d); /* Leaves it zeroed. */

/* ---- Passes ---------------------------------------------------------------------------------- */

/* The working memory for passes over the weights. Starts zeroed, but for the first two fields. */
typedef struct {
    const decoder *model;
    const atomic_bool *cancel; /* may be NULL, and may change between passes */
    transformer_pass body;
    struct {
        runner *alone;
        graph *chain; /* the body and then the head, for passes of a row from each branch */
        runner *step;
    } heads[MOST_HEADS];
    buffer sequences, positions;
    buffer states, logits; /* floats: the results of the last decoder_run() */
} decoder_pass;

void decoder_pass_free(decoder_pass *p); /* The pass may be used again. */

/* Reads a branch's waiting rows into its cache, `chunk` at a time, until at most `left` wait. */
utter_status decoder_prefill(decoder_pass *p, branch *b, int chunk, int left);

enum { NO_HEAD = -1 };

/* Runs the waiting rows of all branches in one pass, and gives results for the last `wanted` rows
 * of each: p->states is [count][wanted][width], and p->logits [count][wanted][the head's outputs].
 * A failure leaves the branches as they were. */
utter_status decoder_run(decoder_pass *p, branch *const *branches, int count, int wanted, int head);

#endif
