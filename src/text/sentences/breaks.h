/* Where to cut cleaned text, whose only white space is single spaces. */
#ifndef UTTER_SENTENCES_BREAKS_H
#define UTTER_SENTENCES_BREAKS_H

#include "text/unicode.h"

#include <unicode/ubrk.h>

typedef struct {
    char language[3]; /* "" if it is unknown */
    bool english, greek;
    bool cuts_exclamations;    /* even before "Alice said", or a small letter */
    bool follows_question;     /* The last sentence asked for a yes or a no. */
    UBreakIterator *sentences; /* opened at the first need */
    buffer utf16;
} breaker;

#define BREAK_NONE ((size_t)0)
#define BREAK_UNKNOWN SIZE_MAX

breaker breaker_for(const char *locale);
void breaker_free(breaker *b);

/* Whether c can end a sentence. */
bool break_is_stop(const breaker *b, UChar32 c);

/* Finds where the next sentence starts after the stop at text.at[stop], which is the first one
 * that is undecided. Gives BREAK_NONE if the sentence goes on, and BREAK_UNKNOWN if that
 * depends on what is to come, unless the text is `complete`. Call it for each new code point. */
utter_status break_after_stop(breaker *b, code_points text, size_t stop, bool complete, size_t *at);

/* Whether a sentence is a question that "No." could answer, as "Which one?" is not. */
bool break_asks_yes_or_no(code_points sentence);

/* Whether a line that ends with this text, whose last stop is given, ends its sentence. */
bool break_ends_line(const breaker *b, code_points text, size_t stop);

/* Whether a text whose last stop is given ends with a sentence that no likely word continues.
 * With `word_has_ended`, a space is known to come next. */
bool break_looks_final(const breaker *b, code_points text, size_t stop, bool word_has_ended);

/* Whether the hyphen at text.at[at], which ended a line, only divides a word: "exam-ple" and not
 * "well-known". The text ends with that word. */
bool break_hyphen_is_soft(const breaker *b, code_points text, size_t at);

/* The last place at which to cut a text of more than `limit` code points: after a clause, else
 * after a word, else between characters. Phonemes in "[[" and "]]", and a formula's groups in
 * braces, stay whole if they can. */
size_t break_overlong(code_points text, size_t limit, bool by_clause, bool *at_clause);

#endif
