/* A tokenizer from flat lists, which is where every token and merge is checked, and back. */
#ifndef UTTER_TOKENIZER_BPE_LISTS_H
#define UTTER_TOKENIZER_BPE_LISTS_H

#include "tokenizer/bpe.h"

/* bpe_from_lists() for a format that always uses the byte-mapped alphabet, so that one damaged
 * token cannot make the rest pass for raw bytes. */
utter_status bpe_from_spelled_lists(const bpe_lists *lists, bpe **out);

#endif
