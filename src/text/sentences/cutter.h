/* Cleans characters, joins wrapped lines and cuts sentences. Every step takes one code point and
 * looks only backwards, so the cuts cannot depend on how the text arrived. */
#ifndef UTTER_SENTENCES_CUTTER_H
#define UTTER_SENTENCES_CUTTER_H

#include "text/clean.h"
#include "text/origin.h"
#include "text/sentences/breaks.h"

typedef enum {
    SPLIT_PROSE, /* cleaned, unwrapped and cut at sentences; an over-long one at clauses or words */
    SPLIT_LINES, /* a piece a line, for phonemes; an over-long line is cut at words */
    SPLIT_NONE,  /* one piece, unchanged but for a BOM, line ends and white space at its ends */
} split_mode;

typedef struct {
    /* Takes a sentence that has something to pronounce, with an origin for each code point. */
    utter_status (*sentence)(void *user, code_points text, const origin *origins, text_gap gap);
    utter_status (*pause)(void *user, int milliseconds);
    void *user;
} cutter_output;

typedef struct {
    split_mode mode;
    size_t max_length;
    cutter_output output;
    cleaner cleaner;
    breaker breaker;

    buffer open;    /* UChar32: the text that is in no sentence yet */
    buffer origins; /* of each of those */
    text_gap gap;   /* before it */
    size_t stop;    /* index of a mark that may yet prove to end a sentence */
    size_t line_start;
    size_t hyphen; /* index of a hyphen that ended a line, until the next word has ended; or 0 */
    enum { LINE_BLANK, LINE_MARKS, LINE_WORDS } line;
    /* Where the text stands with "[[" and "]]". What was cut can only be text, and must not close.
     */
    enum { BRACKETS_NONE, BRACKETS_OPEN, BRACKETS_CUT } brackets;
} cutter;

cutter cutter_for(split_mode mode, const char *locale, size_t max_length, cutter_output output);
void cutter_free(cutter *s);

utter_status cutter_add(cutter *s, UChar32 c, origin from);

/* Adds a mark for the ear, unless there is nothing before it or that ends with one already. */
utter_status cutter_punctuate(cutter *s, char mark);

/* Ends the line and the sentence here, with at least this gap. */
utter_status cutter_break(cutter *s, text_gap gap);

/* Ends the sentence here, within its line. The second does so only if break_looks_final(). */
utter_status cutter_flush(cutter *s);
utter_status cutter_flush_if_final(cutter *s, bool word_has_ended);

/* Ends the sentence here, with a silence in place of the usual gap. */
utter_status cutter_pause(cutter *s, int milliseconds);

/* Whether the text has something to pronounce. */
bool has_sound(code_points text);

#endif
