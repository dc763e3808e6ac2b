/* From one word's bytes to its tokens: the pair of lowest rank merges, leftmost first, until no
 * pair has a rank. A heap of the pairs keeps the time at n log n. */
#ifndef UTTER_TOKENIZER_BPE_MERGE_H
#define UTTER_TOKENIZER_BPE_MERGE_H

#include "tokenizer/bpe.h"

/* Appends to `ids`. `scratch` starts zeroed, and may serve word after word. */
utter_status bpe_merge_word(const bpe *b, byte_string word, buffer *scratch, buffer *ids);

#endif
