/* NFC as the tokenizers package does it, from ICU's character data. ICU's own normaliser takes
 * quadratic time over a long run of accents, and knows characters that the package does not. */
#ifndef UTTER_TOKENIZER_BPE_COMPOSE_H
#define UTTER_TOKENIZER_BPE_COMPOSE_H

#include "tokenizer/bpe.h"

/* How many bytes at the start of the text are whole, valid characters. */
size_t bpe_valid_size(byte_string text);

/* Appends the composed form of valid UTF-8. */
utter_status bpe_compose(byte_string text, buffer *out);

#endif
