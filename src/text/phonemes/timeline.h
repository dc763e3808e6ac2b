/* Gives times to sentences and words.
 *
 * The splitter lists them, with their places in the spoken text: all of its sentences, each with a
 * separator after it. The stream tells when each piece of that text was heard. A model that knows
 * how long its sounds are tells that too; otherwise times within a piece go by its letters. */
#ifndef UTTER_PHONEMES_TIMELINE_H
#define UTTER_PHONEMES_TIMELINE_H

#include "text/origin.h"

/* Starts zeroed. */
typedef struct {
    buffer entries; /* not yet taken, from `first` on */
    size_t first;
    char *taken_text; /* of the mark that was taken last */
    utter_mark taken;

    buffer spoken; /* from `reach` on */
    size_t reach;  /* how much of the spoken text has been heard */

    const char *espeak_voice;
    buffer symbols, times; /* of the current piece: UChar32, and a span of frames for each */
    size_t frames;
} timeline;

void timeline_free(timeline *t);

/* Adds to the spoken text. A sentence goes before its words, and they are in order. */
utter_status timeline_add_text(timeline *t, byte_string spoken);
utter_status timeline_add_mark(timeline *t, utter_mark_kind kind, byte_string written, span source,
                               span spoken);

/* The next symbol of the current piece lasts so many frames, of any one length. With no bytes, it
 * is a silence. The voice is the one that made the symbols, or NULL if they are the text itself. */
utter_status timeline_add_sound(timeline *t, const char *espeak_voice, byte_string symbol,
                                size_t frames);

/* The spoken text up to `reach` has been heard, between these samples. */
utter_status timeline_end_piece(timeline *t, size_t reach, uint64_t start, uint64_t end);

/* The next mark of a sentence that has been heard to its end, or NULL. */
const utter_mark *timeline_next(timeline *t);

#endif
