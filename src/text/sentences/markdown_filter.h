/* Takes Markdown's marks out of text that is still arriving, such as a chatbot's. A full parser
 * needs each paragraph whole, which would hold up speech; this waits only within a mark or a link.
 * It knows headings, lists, quotes, fences, tables, emphasis, code and inline links. */
#ifndef UTTER_SENTENCES_MARKDOWN_FILTER_H
#define UTTER_SENTENCES_MARKDOWN_FILTER_H

#include "text/sentences/cutter.h"

/* Starts zeroed. */
typedef struct {
    buffer waiting;   /* characters that what follows will decide */
    UChar32 previous; /* the last that was dealt with; 0 at the start */
    enum { BLOCK_PROSE, BLOCK_HEADING, BLOCK_ITEM, BLOCK_ROW } block;
    bool in_line; /* past the marks that start it */
    bool in_fence, in_phonemes, skips_line;
    bool may_list; /* The line before cannot be wrapped into a number. */
} markdown_filter;

utter_status markdown_filter_add(markdown_filter *u, UChar32 c, span source, cutter *out);
utter_status markdown_filter_end(markdown_filter *u, cutter *out);
void markdown_filter_free(markdown_filter *u);

#endif
