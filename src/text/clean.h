/* Takes out of text what is only there for the eye, a code point at a time. */
#ifndef UTTER_TEXT_CLEAN_H
#define UTTER_TEXT_CLEAN_H

#include "text/unicode.h"

enum { CLEANED_MAX = 19 }; /* a space and the longest ligature, U+FDFA */

/* Starts zeroed. */
typedef struct {
    UChar32 previous;
    bool in_escape;   /* within a terminal's control sequence, such as a change of colour */
    bool needs_space; /* something that stood between words has been dropped */
} cleaner;

/* What one code point becomes. Its white space is ' ' or '\n'. */
typedef struct {
    UChar32 at[CLEANED_MAX];
    size_t length;
} cleaned;

utter_status clean_prose(cleaner *state, UChar32 c, cleaned *out);

/* Only evens out white space and drops what is invisible: IPA has its own arrows and quotes. */
void clean_phonemes(UChar32 c, cleaned *out);

#endif
