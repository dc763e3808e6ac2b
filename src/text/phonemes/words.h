/* An English text as words and signs, each with a rough part of speech. */
#ifndef UTTER_PHONEMES_WORDS_H
#define UTTER_PHONEMES_WORDS_H

#include "text/origin.h"

enum { LONGEST_WORD = 15 };

typedef struct {
    span place;
    char lower[LONGEST_WORD + 1]; /* the start of the word in lower case; empty for IPA */
    bool is_word;
    enum { CASE_LOWER, CASE_CAPITALISED, CASE_UPPER } letter_case;
} word;

/* Appends a `word` for each run of letters, digits and inner apostrophes, for each other character
 * but a space, and for each stretch of IPA in "[[" and "]]". */
utter_status words_split(const char *text, buffer *words);

/* Whether the word is in a list such as " a an the ". */
bool word_is(const word *w, const char *list);

/* A name for the word's class, by lists of common words and by its ending: "determiner", "-ly". */
const char *word_class(const word *w);

#endif
