/* Where words end, for no merge crosses from one to the next. This is GPT-2's pattern:
 *
 *     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
#ifndef UTTER_TOKENIZER_BPE_SPLIT_H
#define UTTER_TOKENIZER_BPE_SPLIT_H

#include "tokenizer/bpe.h"

/* The bytes in the first word of a text that is valid UTF-8 and not empty. */
size_t bpe_word_size(byte_string text);

/* The same for \w+|[^\w\s]+|\s+, which also tells whether the word is white space. */
size_t bpe_plain_word_size(byte_string text, bool *is_space);

#endif
