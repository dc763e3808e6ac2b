/* Finds quoted speech in sentences, for a second voice. A sentence is the same however its text
 * arrived, so the voices are too. */
#ifndef UTTER_SENTENCES_DIALOGUE_H
#define UTTER_SENTENCES_DIALOGUE_H

#include "text/origin.h"

/* Starts zeroed, and is zeroed again for each paragraph: a speech of several paragraphs opens each
 * one, and a quote that is never closed then does little harm. */
typedef struct {
    UChar32 closer; /* the mark that will end the open quote, or 0 in narration */
    bool has_begun;
    bool is_dashed; /* The paragraph starts with a dash, so dashes part its speech and narration. */
} quote_state;

/* Gives the end of the run of narration or of speech, with its quotes, that begins at `start`. */
size_t dialogue_next_run(quote_state *state, code_points text, const origin *origins, size_t start,
                         bool *is_speech);

#endif
