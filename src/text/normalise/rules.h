/* Spoken forms as tables: a rule is a regular expression, and a template for its words.
 *
 * In a pattern, "<name>" stands for any key of that list, and "\d" for an ASCII digit.
 * In a template, "{name 1}" gives group 1 to a list, or to a function of number_words.h. A second
 * group is the function's second argument, or a count: a list gives its plural unless that is "1".
 * "{read 1 2}" reads groups by the rules again. What is in square brackets is left out if one of
 * its groups took no part in the match. */
#ifndef UTTER_NORMALISE_RULES_H
#define UTTER_NORMALISE_RULES_H

#include "text/unicode.h"

/* Where a rule is tried. Ordinary words are none of these, and so cost no regular expression. */
enum {
    AT_DIGIT = 1,
    AT_SIGN = 2,     /* neither a letter nor a digit */
    AT_CAPITALS = 4, /* a word with no small letter */
    AT_JOINED = 8,   /* a word that runs on into digits or signs */
    AT_LISTED = 16,  /* a key of a list that `starts` rules */
    IF_DAY_FIRST = 32,
    IF_MONTH_FIRST = 64,
};

typedef struct {
    unsigned when;
    const char *pattern, *words;
    const char *kind; /* If set, it is only for a whole text that is said to be of this kind. */
} rule;

/* Entries are written "|key|key=singular,plural". The plural adds "s" unless it is given. */
typedef struct {
    const char *name;
    bool starts;
    const char *entries;
} word_list;

enum { MOST_RULES = 256 };

/* The first rule that matches is used. */
typedef struct {
    const rule *rules;
    size_t rule_count;
    const word_list *lists;
    size_t list_count;
} rule_book;

/* A way of speaking one language. */
typedef struct {
    const rule_book *book;
    const char *language;             /* for ICU */
    const char *regions;              /* as the keys of a list; NULL for any other */
    const char *cardinals, *ordinals; /* ICU's rule sets */
    unsigned order;                   /* IF_DAY_FIRST or IF_MONTH_FIRST */
} dialect;

extern const dialect AMERICAN_ENGLISH, BRITISH_ENGLISH;

/* NULL if the language has no rules. */
const dialect *dialect_for(const char *locale);

/* The end of the word, or else of the character, that starts at `at`. */
size_t token_end(byte_string text, size_t at);

/* Tries the rules at text.data[at], which starts a token. They see all of the text, but a match may
 * not pass `limit`. Appends its words and sets *end; that is `at` if none matches. Any thread may
 * call it. */
utter_status rules_match(const dialect *d, const char *kind, byte_string text, size_t at,
                         size_t limit, buffer *words, size_t *end);

/* Appends a list's word for a key, or else the key. `count` may be empty. */
utter_status list_word(const dialect *d, const char *list, byte_string key, byte_string count,
                       buffer *words);

#endif
