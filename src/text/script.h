/* A document with its markup taken out: text, and the breaks, pauses and voices between. */
#ifndef UTTER_TEXT_SCRIPT_H
#define UTTER_TEXT_SCRIPT_H

#include "text/origin.h"

typedef struct {
    enum { CUE_TEXT, CUE_MARK, CUE_BREAK, CUE_PAUSE, CUE_VOICE, CUE_PROSODY } kind;
    /* A mark for cutter_punctuate(); a text_gap; milliseconds; an index of a voice or a prosody. */
    int value;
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
    buffer prosodies;
    buffer language;  /* the document's own tag, such as "fr-CA"; may be empty */
    buffer warnings;  /* a list of names, as in buffer.h */
    bool reads_code;  /* Set before reading, to have fenced code and <think>. */
    bool reads_notes; /* Set before reading, to have footnotes after their paragraphs. */
    bool has_sound;
} script;

void script_free(script *s);

/* Valid UTF-8, in which a line end is only a space. Places never go backwards. */
utter_status script_add_text(script *s, byte_string text, span source);
utter_status script_add(script *s, int kind, int value);

/* Ends a heading, a paragraph or an item, with a full stop if it has no mark of its own. */
utter_status script_end_block(script *s, text_gap gap);

/* Whether the last cue is a block's end, or there is none. */
bool script_ends_block(const script *s);

/* Whether the text so far ends with ".", "?" or "!", before any closing quotes. */
bool script_ends_sentence(const script *s);

utter_status script_set_prosody(script *s, prosody p);

/* Only the first few warnings are kept. */
utter_status script_warn(script *s, const char *format, ...) PRINTF_LIKE(2, 3);

/* Holds until s->annotation is set to NULL. */
utter_status script_set_annotation(script *s, int kind, const char *value);

/* A place in a script. Starts zeroed. */
typedef struct {
    size_t cue, done;
} script_cursor;

/* Gives the next cue, or NULL at the end. One of text comes once for each of its characters. */
const cue *script_next(const script *s, script_cursor *at, UChar32 *c, origin *from);

#endif
