/* A document with its markup taken out: text, and the breaks, pauses and voices between. */
#ifndef UTTER_TEXT_SCRIPT_H
#define UTTER_TEXT_SCRIPT_H

#include "text/origin.h"

typedef struct {
    enum { CUE_TEXT, CUE_MARK, CUE_BREAK, CUE_PAUSE, CUE_VOICE } kind;
    int value; /* a mark for cutter_punctuate(); a text_gap; milliseconds; the voice's index */
    /* Of text. If these two have one length, each byte came from the byte at its place. */
    span text, source;
    const annotation *annotation;
} cue;

/* Starts zeroed. */
typedef struct script {
    buffer cues, text;
    buffer annotations;           /* pointers to all that it owns */
    const annotation *annotation; /* of the text that is added now */
    int item;                     /* If not 0, the number to say before the next words. */
    bool has_sound;
} script;

void script_free(script *s);

/* Valid UTF-8, in which a line end is only a space. Places never go backwards. */
utter_status script_add_text(script *s, byte_string text, span source);
utter_status script_add(script *s, int kind, int value);

/* Ends a heading, a paragraph or an item, with a full stop if it has no mark of its own. */
utter_status script_end_block(script *s, text_gap gap);

/* Holds until s->annotation is set to NULL. */
utter_status script_set_annotation(script *s, int kind, const char *value);

/* A place in a script. Starts zeroed. */
typedef struct {
    size_t cue, done;
} script_cursor;

/* Gives the next cue, or NULL at the end. One of text comes once for each of its characters. */
const cue *script_next(const script *s, script_cursor *at, UChar32 *c, origin *from);

#endif
