/* Where to cut cleaned text, whose only white space is single spaces. */
#ifndef UTTER_SENTENCES_BREAKS_H
#define UTTER_SENTENCES_BREAKS_H

#include "text/unicode.h"

#include <unicode/ubrk.h>

typedef struct {
    bool english, greek;
    UBreakIterator *sentences; /* opened at the first need */
    buffer utf16;
} breaker;

#define BREAK_NONE ((size_t)0)
#define BREAK_UNKNOWN SIZE_MAX

breaker breaker_for(const char *locale);
void breaker_free(breaker *b);

/* Whether c can end a sentence. */
bool break_is_stop(const breaker *b, UChar32 c);

/* Finds where the next sentence starts after the stop at text.at[stop], which is the only one
 * before the last code point. Gives BREAK_NONE if the sentence goes on, and BREAK_UNKNOWN if that
 * depends on what is to come, unless the text is `complete`. Call it for each new code point. */
utter_status break_after_stop(breaker *b, code_points text, size_t stop, bool complete, size_t *at);

/* Whether a line that ends with this text, whose last stop is given, ends its sentence. */
bool break_ends_line(const breaker *b, code_points text, size_t stop);

/* The last place at which to cut a text of more than `limit` code points: after a clause, else
 * after a word, else between characters. Phonemes in "[[" and "]]" stay whole if they can. */
size_t break_overlong(code_points text, size_t limit, bool by_clause, bool *at_clause);

#endif
