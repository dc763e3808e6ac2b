/* A dialect's tables of rules and words, and the lookup of a text's tokens in those words. rules.h
 * gives the syntax of patterns and templates. */
#ifndef UTTER_NORMALISE_DIALECT_H
#define UTTER_NORMALISE_DIALECT_H

#include "text/unicode.h"

/* Where a rule is tried. Ordinary words are none of these, and so cost no regular expression. */
enum {
    AT_DIGIT = 1,
    AT_SIGN = 2,       /* neither a letter nor a digit */
    AT_CAPITALS = 4,   /* a word with no small letter */
    AT_JOINED = 8,     /* a word that runs on into digits or signs */
    AT_LISTED = 16,    /* a key of a list that `starts` rules */
    AT_BY_NUMBER = 32, /* a word with a number or an operator just before or after it */
    IF_DAY_FIRST = 64,
    IF_MONTH_FIRST = 128,
};

typedef struct {
    unsigned when;
    const char *pattern, *words;
    const char *kind;  /* If set, it is only for a whole text that is said to be of this kind. */
    const char *signs; /* If set, it is tried only at these characters. */
} rule;

/* Entries are written "|key|key=singular,plural". The plural adds "s" unless it is given. */
typedef struct {
    const char *name;
    bool starts;
    const char *entries;
} word_list;

enum { MOST_RULES = 384, LONGEST_KEY = 24 };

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

/* ---- Lists ----------------------------------------------------------------------------------- */

/* NULL if the book has no list of that name. */
const word_list *find_list(const rule_book *book, const char *name, size_t length);

/* Where the key ends among the entries, or NULL. */
const char *find_key(const char *entries, byte_string key);

/* Appends a list's word for a key, or for the key with a capital and small letters, or else the
 * key. `count` may be empty. */
utter_status list_word(const dialect *d, const char *list, byte_string key, byte_string count,
                       buffer *words);

/* ---- Tokens ---------------------------------------------------------------------------------- */

/* 0 past the end of the text. */
static inline UChar32 character_at(byte_string text, size_t at)
{
    const char *p = text.data + at;
    return at < text.size ? unicode_next(&p) : 0;
}

/* A raised or lowered letter, as in "xⁿ", is a sign. */
static inline bool is_letter(UChar32 c)
{
    return unicode_is(c, U_GC_L_MASK | U_GC_M_MASK) &&
           (c <= 'z' || !unicode_among(c, U"ⁱⁿₐₑₒₓₕₖₗₘₙₚₛₜᵢⱼ"));
}

/* The end of the word, or else of the character, that starts at `at`. */
size_t token_end(byte_string text, size_t at);

#endif
