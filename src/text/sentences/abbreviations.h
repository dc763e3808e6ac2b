/* Words whose full stop need not end a sentence. */
#ifndef UTTER_SENTENCES_ABBREVIATIONS_H
#define UTTER_SENTENCES_ABBREVIATIONS_H

#include "text/unicode.h"

typedef enum {
    ABBREVIATION_NONE,
    ABBREVIATION_LEADING,   /* "Mr.": never ends a sentence */
    ABBREVIATION_AMBIGUOUS, /* "St.", "A.": ends one only before a word such as "Then" */
    ABBREVIATION_NUMBERING, /* "No.": ends one unless a number follows */
} abbreviation;

enum { LONGEST_LISTED_WORD = 9 };

/* What the last word is, of a text that stops just before a full stop. Initials are known in every
 * language, and the rest only in English. */
abbreviation abbreviation_ending(code_points text, bool english);

/* Whether this English word, with its capital, starts sentences and is no name. */
bool abbreviation_yields_to(code_points word);

#endif
