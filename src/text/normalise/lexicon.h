/* A user's pronunciations: lines of "word = other words" or "word = [[phonemes]]". */
#ifndef UTTER_NORMALISE_LEXICON_H
#define UTTER_NORMALISE_LEXICON_H

#include "text/unicode.h"

/* `name` is for messages. On failure *out is NULL. utter_lexicon_free() frees it. */
utter_status lexicon_parse(byte_string text, const char *name, utter_lexicon **out);

/* The reading of the longest entry that is a whole word or phrase at text.data[at], or NULL. An
 * entry in lower case matches any case. */
const char *lexicon_find(const utter_lexicon *l, byte_string text, size_t at, size_t *end);

#endif
