/* Turns a written sentence into words. A document's own advice counts most, then phonemes in "[["
 * and "]]", then the user's lexicon, and then the language's rules. */
#ifndef UTTER_NORMALISE_NORMALISER_H
#define UTTER_NORMALISE_NORMALISER_H

#include "text/normalise/rules.h"
#include "text/normalise/sentence.h"

typedef struct {
    const dialect *dialect;       /* may be NULL */
    const utter_lexicon *lexicon; /* likewise */
    bool takes_phonemes; /* Otherwise a word that is given in IPA is read as it is spelled. */
    bool marks_letter_a; /* espeak-ng takes it for the article unless a hyphen follows it. */
    const annotation *last_annotation; /* One that spans two pieces is said in the first. */
    buffer words;                      /* scratch, for the caller to free */
} normaliser;

utter_status normalise(normaliser *n, sentence *s);

#endif
