/* The GPT-2 that reads a voice and a text, and writes codes. Its rows are
 *
 *     voice | start of text, ids, 0, 0 | start, code 0, code 1, ...
 *
 * The first two parts are the prompt, whose keys and values all candidates share. */
#ifndef UTTER_TORTOISE_GPT_H
#define UTTER_TORTOISE_GPT_H

#include "generate/scheduler.h"
#include "nn/converter.h"
#include "tokenizer/bpe.h"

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
    decoder decoder; /* Its states are the latents. */
    scheduler *scheduler;
    gpt_tables text, codes;
    int width, most_ids, most_codes;
    const bpe *tokenizer;
    const char *tokenizer_path; /* for a message; valid while the GPT loads */
} gpt;

/* Call gpt_free() in any case. */
utter_status gpt_load(gpt *g, net *n, const bpe *tokenizer, const char *tokenizer_path);
void gpt_free(gpt *g);

/* In place of loading: writes the layers and the head, and only finds the tables. */
utter_status gpt_put(gpt *g, net *n, converter *c);

/* Reads at most most_ids ids, from the tokenizer, into the cache of an empty branch. */
utter_status gpt_read_prompt(const gpt *g, decoder_pass *pass, const float *voice, id_list text,
                             branch *prompt);

/* For a branch that follows a prompt. */
utter_status gpt_add_code(const gpt *g, branch *b, int32_t code);

/* For the probes of the other networks: a made-up voice [width], the int32 ids of a few words, and
 * the latents [PROBE_LATENTS][width] of their start in that voice. Each buffer starts empty. */
enum { PROBE_LATENTS = 8 };
utter_status gpt_probe_voice(const gpt *g, buffer *voice);
utter_status gpt_probe_text(const gpt *g, buffer *ids);
utter_status gpt_probe_latents(const gpt *g, buffer *latents);

#endif
