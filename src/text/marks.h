/* The punctuation that ends clauses, in every script. */
#ifndef UTTER_TEXT_MARKS_H
#define UTTER_TEXT_MARKS_H

#include "text/unicode.h"

enum { MARK_ELLIPSIS = '~', MARK_INVERTED = '^' };

/* Which of ". ? ! , : ;" the code point amounts to, one of the two kinds above, or 0. */
char mark_of(UChar32 c);

/* Quotes and brackets, which may stand between a mark and the space after it. */
static inline bool mark_is_closer(UChar32 c)
{
    return u_getIntPropertyValue(c, UCHAR_SENTENCE_BREAK) == U_SB_CLOSE;
}

/* Symbols that are read as words. */
static inline bool mark_is_spoken(UChar32 c)
{
    return unicode_is(c, U_GC_S_MASK) || unicode_among(c, U"#%&*/@\\§¶‰");
}

/* Chinese and Japanese, which put no space after a word or a mark. */
bool mark_needs_no_space(UChar32 c);

#endif
