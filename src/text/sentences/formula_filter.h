/* Finds TeX's formulas in text that is still arriving: $x$, $$x$$, \(x\) and \[x\]. Their
 * characters get an annotation, which keeps Markdown's marks and the ends of sentences out of them.
 * Text waits only while it could be a formula, so "$5 each" is given up at its word. */
#ifndef UTTER_SENTENCES_FORMULA_FILTER_H
#define UTTER_SENTENCES_FORMULA_FILTER_H

#include "text/origin.h"

typedef utter_status character_fn(void *user, UChar32 c, origin from);

/* Set the first two fields. */
typedef struct {
    character_fn *pass;
    void *user;
    buffer text, origins; /* the waiting UTF-8, and an origin for each of its code points */
    UChar32 previous;     /* the last character that was passed on */
} formula_filter;

utter_status formula_filter_add(formula_filter *f, UChar32 c, origin from);

/* Passes on what waits: no formula goes on past this place. */
utter_status formula_filter_flush(formula_filter *f);
void formula_filter_free(formula_filter *f);

/* The bytes of the formula at the start of a whole text, with its delimiters; 0 if there is none.
 * `previous` is the character before the text. */
size_t formula_size(UChar32 previous, byte_string text);

#endif
