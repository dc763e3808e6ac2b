/* Finds where each word lies in the symbols of a whole sentence. espeak-ng joins some words, such
 * as "of the", and makes several of others, so counting spaces would not tell. */
#ifndef UTTER_PHONEMES_ALIGN_H
#define UTTER_PHONEMES_ALIGN_H

#include "text/origin.h"

/* `words` is a list of names, as in buffer.h: each word's symbols when it is said alone. Sets a
 * range of indices in `spoken` for each. They rise, and one may be empty. */
utter_status align_words(const buffer *words, code_points spoken, span *ranges);

#endif
