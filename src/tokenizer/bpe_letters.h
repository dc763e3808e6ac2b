/* Byte-pair encoding that starts from characters, not bytes, and has a token for unknown ones. A
 * word is a run of letters and digits, or of other marks, and white space gives no token. */
#ifndef UTTER_TOKENIZER_BPE_LETTERS_H
#define UTTER_TOKENIZER_BPE_LETTERS_H

#include <jansson.h>

#include "tokenizer/bpe.h"

/* From a tokenizer.json whose pre-tokenizer is "Whitespace". The result is for
 * bpe_encode(), bpe_find() and bpe_size(). On failure *out is NULL. */
utter_status bpe_of_letters(const json_t *root, bpe **out);

#endif
