/* VALL-E's config and tensors: as its maker saves them, or with all tables and heads stacked into
 * two matrices, as in the hub export and the GGUF file that llama.cpp makes of that. */
#ifndef UTTER_VALLE_CHECKPOINT_H
#define UTTER_VALLE_CHECKPOINT_H

#include "family/codec_part.h"
#include "nn/transformer.h"

enum { VALLE_PART_MODEL, VALLE_PART_CODEC, VALLE_PART_VOCODER };

extern const codec_role VALLE_CODEC, VALLE_VOCODER;

enum {
    VALLE_LEVELS = 8,
    VALLE_CODES = 1024,
    VALLE_STOP = VALLE_CODES, /* ends level 0 */
    VALLE_MASK = VALLE_CODES, /* a frame that is yet to be demasked */
    VALLE_SYMBOLS = 256,
    VALLE_LENGTH_STOP = 10, /* after the digits */
    VALLE_FRAME_RATE = 75,
};

/* In the order of the stacked matrix. */
typedef enum {
    TABLE_TEXT,
    TABLE_LEVEL,
    TABLE_LANGUAGE,
    TABLE_TASK,
    TABLE_LENGTH,
    TABLE_PROMPT,                           /* + level */
    TABLE_AR = TABLE_PROMPT + VALLE_LEVELS, /* level 0, as it is being sampled */
    TABLE_NAR,                              /* + level, as an input to those above */
    TABLE_DEMASK = TABLE_NAR + VALLE_LEVELS - 1,
    TABLE_COUNT
} valle_table;

/* The heads, by the maker's numbers. The levels' heads come first. */
enum { HEAD_DEMASK = VALLE_LEVELS, HEAD_TEXT, HEAD_LENGTH, HEAD_COUNT };

extern const transformer_names VALLE_NAMES;

/* What a checkpoint says about itself, beyond the shapes of its tensors. */
typedef struct {
    int heads;
    bool has_length;               /* The model predicts a length and demasks, as well as AR. */
    bool sums_prompt, sums_output; /* Otherwise only the highest known level is embedded. */
    bool restarts_positions;       /* in each segment */
    bool unmasks;                  /* Otherwise every pass is causal. */
    int levels;                    /* of codes that it makes */
} valle_config;

typedef struct {
    weight_file *file;
    valle_config config;
    transformer_shape shape;
    const transformer_names *names;
    matrix tables[TABLE_COUNT], heads[HEAD_COUNT]; /* An absent matrix has no outputs. */
    buffer separator;                              /* a row of floats */
} valle_checkpoint;

bool valle_recognises(const weight_file *file);

/* Starts zeroed. Close it in any case. */
utter_status valle_checkpoint_open(valle_checkpoint *c, const char *path);
void valle_checkpoint_close(valle_checkpoint *c);

/* Writes the key "config" in the maker's form. */
utter_status valle_config_write(const valle_config *c, gguf_writer *out);

/* The maker's names, without ".weight". */
name valle_table_name(valle_table table);
name valle_head_name(int head);
#define VALLE_SEPARATOR "sep"

#endif
