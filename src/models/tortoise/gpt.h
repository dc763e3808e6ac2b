/* The GPT-2 that reads a voice and a text, and writes codes. Its rows are
 *
 *     voice | start of text, ids, 0, 0 | start, code 0, code 1, ...
 *
 * The first two parts are the prompt, whose keys and values all takes share. */
#ifndef UTTER_TORTOISE_GPT_H
#define UTTER_TORTOISE_GPT_H

#include "nn/converter.h"

typedef struct {
    stage_types layers, keys, head; /* of the GPT */
    stage_types others;             /* every other network */
} tortoise_stages;

extern const tortoise_stages TORTOISE_STAGES;

enum { START_CODE = 8192, STOP_CODE, CODE_COUNT, HEAD_DIM = 64 };

typedef struct {
    const int32_t *at;
    int count;
} id_list;

static inline id_list ids_in(const buffer *b)
{
    return (id_list){ (const int32_t *)b->data, (int)(b->size / sizeof(int32_t)) };
}

/* Read from the file as they are needed. */
typedef struct {
    matrix ids, positions;
} gpt_tables;

typedef struct {
    transformer body;
    graph *head; /* to latents, and to logits */
    gpt_tables text, codes;
    int width, most_ids, most_codes;
} gpt;

/* Call gpt_free() in any case. */
utter_status gpt_load(gpt *g, net *n, utter_precision precision);
void gpt_free(gpt *g);

/* In place of loading: writes the layers and the head, and only finds the tables. */
utter_status gpt_put(gpt *g, net *n, converter *c);

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct {
    const gpt *model;
    transformer_pass body;
    runner *head;
    sequence prompt;
    buffer x;               /* the rows that are waiting to run */
    buffer latents, logits; /* of the last run: [rows][width], [rows][CODE_COUNT] */
} gpt_pass;

/* Call gpt_pass_free() in any case. */
utter_status gpt_pass_init(gpt_pass *p, const gpt *g, const atomic_bool *cancel);
void gpt_pass_free(gpt_pass *p);

/* At most most_ids ids, from the tokenizer. */
utter_status gpt_read_prompt(gpt_pass *p, const float *voice, id_list text);

/* Empties a sequence, which starts zeroed, so that it follows the prompt. */
utter_status gpt_restart(const gpt_pass *p, sequence *s);
void gpt_sequence_free(const gpt_pass *p, sequence *s);

/* Queues a sequence's next row. Sequences are given to gpt_run() in the order of their rows. */
utter_status gpt_add_code(gpt_pass *p, sequence *s, int32_t code);
utter_status gpt_run(gpt_pass *p, sequence *sequences, int count);

#endif
