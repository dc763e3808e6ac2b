/* Takes Markdown's marks out of text that is still arriving, such as a chatbot's. A full parser
 * needs each paragraph whole, which would hold up speech; this waits only within a mark or a link.
 * It knows headings, lists, quotes, fences, tables, emphasis, code and inline links, and the marks
 * that come with them in such text: HTML's common tags and entities, <think>, [pause:1s] and
 * [word](/IPA/). */
#ifndef UTTER_SENTENCES_MARKDOWN_FILTER_H
#define UTTER_SENTENCES_MARKDOWN_FILTER_H

#include "text/sentences/cutter.h"

/* Starts zeroed. */
typedef struct {
    bool reads_code; /* Otherwise fenced code and <think> are left out. */

    buffer waiting;     /* characters that what follows will decide */
    buffer annotations; /* for annotation_new() */
    UChar32 previous;   /* the last character that was dealt with; 0 at the start */
    enum { BLOCK_PROSE, BLOCK_HEADING, BLOCK_ITEM, BLOCK_ROW } block;
    struct {
        UChar32 mark; /* 0 outside a fence */
        size_t length;
        bool is_skipped;
    } fence;
    int item;        /* the last number of a list such as "1) Boil it 2) Stir it", or 0 */
    int parentheses; /* that are open in this paragraph */
    int stars;       /* of the emphasis that is open there */
    bool in_line;    /* past the marks that start the line */
    bool has_words;  /* in this line */
    bool in_run_in;  /* This line has had an item after its start. */
    bool is_tight;   /* The last item had no space after its bullet. */
    bool in_phonemes, in_thought, skips_line;
    bool may_list; /* The line before cannot be wrapped into a number. */
} markdown_filter;

utter_status markdown_filter_add(markdown_filter *u, UChar32 c, origin from, cutter *out);
utter_status markdown_filter_end(markdown_filter *u, cutter *out);

/* Passes on the waiting text, as the end of a line would. Code that is left out stays out. */
utter_status markdown_filter_flush(markdown_filter *u, cutter *out);

/* Whether more than spaces and marks of emphasis are waiting. */
bool markdown_filter_holds_text(const markdown_filter *u);
void markdown_filter_free(markdown_filter *u);

/* The size of a "[pause:1.5s]" or a "[pause 300ms]" at the start of the text, or 0. */
size_t pause_tag_size(byte_string text, int *milliseconds);

/* Whether the text so far ends within something that is left out. */
static inline bool markdown_filter_is_skipping(const markdown_filter *u)
{
    return u->fence.is_skipped || u->in_thought;
}

#endif
