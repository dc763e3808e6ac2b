/* The alphabet in which vocabularies spell bytes. A visible Latin-1 character stands for its own
 * byte, and U+0100 onward for the other 68 bytes in order, so that no token holds a space. */
#ifndef UTTER_TOKENIZER_BPE_ALPHABET_H
#define UTTER_TOKENIZER_BPE_ALPHABET_H

#include "tokenizer/bpe.h"

/* Appends at most two bytes of UTF-8 for each byte. */
utter_status alphabet_spell(byte_string bytes, buffer *spelling);

/* The reverse, into room for spelling.size bytes. False if anything is outside the alphabet. */
bool alphabet_read(byte_string spelling, char *bytes, size_t *size);

#endif
