/* The punctuation that ends clauses, in every script. */
#ifndef UTTER_TEXT_PUNCTUATION_H
#define UTTER_TEXT_PUNCTUATION_H

#include "text/unicode.h"

enum { PUNCTUATION_ELLIPSIS = '~', PUNCTUATION_INVERTED = '^' };

/* Which of ". ? ! , : ;" the code point amounts to, one of the two kinds above, or 0. */
char punctuation_of(UChar32 c);

/* Quotes and brackets, which may stand between a mark and the space after it. */
static inline bool is_quote_or_bracket(UChar32 c)
{
    return u_getIntPropertyValue(c, UCHAR_SENTENCE_BREAK) == U_SB_CLOSE;
}

/* Symbols that are read as words. */
static inline bool is_spoken_symbol(UChar32 c)
{
    return unicode_is(c, U_GC_S_MASK) || unicode_among(c, U"#%&*/@\\§¶‰");
}

/* Chinese and Japanese, which put no space after a word or a mark. */
bool is_unspaced_script(UChar32 c);

#endif
