/* Byte-level byte-pair encoding, as GPT-2, GPT-NeoX, Llama 3 and Qwen use it. A tokenizer is
 * read-only once built, and threads may share it. */
#ifndef UTTER_TOKENIZER_BPE_H
#define UTTER_TOKENIZER_BPE_H

#include <jansson.h>

#include "base/buffer.h"
#include "weights/gguf_writer.h"

enum {
    BPE_MAX_TOKENS = 1000000,
    BPE_MAX_ADDED_BYTES = 256, /* in one added token */
    BPE_MAX_FILE = 100 << 20,  /* bytes of tokenizer.json */
    BPE_MAX_TEXT = 256 << 20,  /* bytes for one bpe_encode() */
};

typedef struct bpe bpe;

/* Token types, numbered as model files store them. Any other number counts as ordinary. */
enum {
    BPE_ORDINARY = 1,
    BPE_SPECIAL = 3, /* cut out of the raw text, if the caller allows */
    BPE_ADDED = 4,   /* always cut out, after normalising */
    BPE_UNUSED = 5,  /* has no text */
};

/* A tokenizer as flat lists. Ordinary tokens are either all in the byte-mapped alphabet (a space
 * is "Ġ") or all raw bytes; special and added ones are plain text. */
typedef struct {
    const byte_string *tokens; /* by id */
    const int32_t *types;      /* by id. If NULL, tokens of the form <|name|> are special. */
    size_t token_count;
    const byte_string *merges; /* "left right" in the byte-mapped alphabet, first merge first */
    size_t merge_count;
    bool nfc; /* Text is composed before it is split. */
} bpe_lists;

/* Both constructors copy what they need. On failure *out is NULL. */
utter_status bpe_from_json(const char *path, bpe **out);
utter_status bpe_from_lists(const bpe_lists *lists, bpe **out);
void bpe_free(bpe *b); /* Accepts NULL. */

/* bpe_from_json() for a model that frames its texts itself: the file's post_processor is ignored.
 */
utter_status bpe_from_json_bare(const char *path, bpe **out);

/* Byte-pair encoding that starts from characters, not bytes, and has a token for unknown ones, from
 * a tokenizer.json whose pre-tokenizer is "Whitespace". A word is a run of letters and digits, or
 * of other marks, and white space gives no token. The result is for bpe_encode(), bpe_find() and
 * bpe_size(). On failure *out is NULL. */
utter_status bpe_of_letters(const json_t *root, bpe **out);

/* Reads a tokenizer from a GGUF file's keys. `nfc` is for files that do not say: llama.cpp's
 * converter drops the normaliser. */
utter_status bpe_from_gguf(const weight_file *file, bool nfc, bpe **out);

/* For a tokenizer with no pattern of its own: text is first cut at both ends of each match, and
 * then by GPT-2's pattern unless this one is `alone`. */
utter_status bpe_set_pattern(bpe *b, const char *pattern, bool alone);

/* Writes those keys. llama.cpp needs a token for each of the model's `rows`. */
utter_status bpe_to_gguf(const bpe *b, size_t rows, gguf_writer *out);

/* Fills `lists` in the byte-mapped form, with types, padded with unused "[PADn]" tokens to at least
 * `least_count`. The lists point into `storage`, which starts zeroed and which the caller frees
 * whatever the result. */
utter_status bpe_to_lists(const bpe *b, size_t least_count, bpe_lists *lists, buffer *storage);

/* Appends the text's ids to `ids`, an array of int32_t, which a failure leaves as it was. Without
 * `allow_special`, the text of a special token is encoded like any other. */
utter_status bpe_encode(const bpe *b, const char *text, size_t size, bool allow_special,
                        buffer *ids);

/* bpe_encode() for the start of a text, before which the tokenizer may put a token of its own. */
utter_status bpe_encode_start(const bpe *b, const char *text, size_t size, bool allow_special,
                              buffer *ids);

/* One more than the highest id. A model may have more rows than this. */
size_t bpe_size(const bpe *b);

/* The bytes that a token stands for, which need not be whole characters, and are not followed by
 * a zero. Never NULL: *size is 0 for an unused id and for any id outside the vocabulary. */
const char *bpe_token_bytes(const bpe *b, int32_t id, size_t *size);

bool bpe_is_special(const bpe *b, int32_t id);

/* The id of the one token that stands for these bytes, such as "<|endoftext|>", or -1. */
int32_t bpe_find(const bpe *b, const char *text, size_t size);

/* Turns tokens' bytes into valid UTF-8 as they arrive. Starts zeroed. */
typedef struct {
    char held[4]; /* the start of a character */
    size_t held_size;
} bpe_stream;

/* Appends every character that is now complete, and U+FFFD for each invalid sequence. */
utter_status bpe_stream_add(bpe_stream *s, const char *bytes, size_t size, buffer *text);

/* Appends U+FFFD if a character was left incomplete. The stream may then be used again. */
utter_status bpe_stream_end(bpe_stream *s, buffer *text);

#endif
