/* Inside a tokenizer: each token's bytes, the merges, and the tables that find them. */
#ifndef UTTER_TOKENIZER_BPE_VOCABULARY_H
#define UTTER_TOKENIZER_BPE_VOCABULARY_H

#include "tokenizer/bpe.h"

#include <unicode/uregex.h>

enum { NO_TOKEN = -1, NO_MERGE = -1 };

typedef struct {
    int32_t left, right, joined;
} bpe_merge;

/* Open addressing, at most half full. A slot holds an index, or -1. */
typedef struct {
    int32_t *slots;
    size_t mask;
} index_table;

typedef struct {
    byte_string text;
    int32_t id;
} whole_token;

/* Tokens that are cut out of a text whole, sorted by their bytes. */
typedef struct {
    whole_token *at;
    size_t count;
    bool starts_with[256];
} whole_tokens;

struct bpe {
    size_t token_count, merge_count;
    char *bytes;       /* of all tokens, end to end */
    uint32_t *starts;  /* [token_count + 1], into `bytes` */
    uint8_t *types;    /* [token_count] */
    bpe_merge *merges; /* [merge_count], by rank */
    bool nfc;
    bool of_letters; /* see bpe_of_letters() */
    int32_t unknown; /* the token for an unknown letter; only with `of_letters` */

    /* The next four fields come only from a tokenizer.json. */
    URegularExpression *pattern; /* If not NULL, text is first cut at both ends of each match. */
    bool pattern_only;           /* GPT-2's pattern does not then cut the pieces further. */
    bool ignore_merges;          /* A word that is a token is taken whole. */
    int32_t begin_token;         /* starts every text; may be NO_TOKEN */

    uint64_t salt; /* Random, so that no file can be made to crowd the tables. */
    index_table id_by_bytes, rank_by_pair;
    whole_tokens special, added;
    int32_t id_by_byte[256];
};

/* An empty tokenizer, with room for so many tokens, bytes and merges. */
utter_status vocabulary_new(size_t tokens, size_t bytes, size_t merges, bpe **out);

/* Where the caller writes the next token's bytes, before it adds the token. */
char *vocabulary_next_bytes(bpe *b);
void vocabulary_add_token(bpe *b, int32_t type, size_t size);

/* Builds the tables. Call it once, after the last token and before the first merge. */
utter_status vocabulary_index(bpe *b);

/* Joins the first `left_size` bytes to the rest. False if either side or the whole is not a
 * token. */
bool vocabulary_add_merge(bpe *b, byte_string joined, size_t left_size);

byte_string vocabulary_token(const bpe *b, int32_t id);

/* An index into b->merges, or NO_MERGE. */
int32_t vocabulary_rank(const bpe *b, int32_t left, int32_t right);

/* The longest token that starts the text, or NULL. */
const whole_token *whole_tokens_match(const whole_tokens *set, byte_string text);

/* bpe_from_lists() for a format that always uses the byte-mapped alphabet, so that one damaged
 * token cannot make the rest pass for raw bytes. */
utter_status bpe_from_spelled_lists(const bpe_lists *lists, bpe **out);

/* ---- bpe_compose.c --------------------------------------------------------------------------- */

/* How many bytes at the start of the text are whole, valid characters. */
size_t bpe_valid_size(byte_string text);

/* Appends the composed form of valid UTF-8. */
utter_status bpe_compose(byte_string text, buffer *out);

#endif
