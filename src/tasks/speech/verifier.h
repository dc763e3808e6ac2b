/* Checks speech by ear. Each phrase is rendered whole and transcribed, and is sampled again if its
 * words are not the text's. What was heard also gives times to words, and finds asides to cut. */
#ifndef UTTER_SPEECH_VERIFIER_H
#define UTTER_SPEECH_VERIFIER_H

#include "load/model.h"
#include "tasks/listen/hearing.h"

/* Starts zeroed, and does nothing without ears.model. */
typedef struct {
    hearing_request ears;
    const char *locale;
    uint64_t remade;  /* phrases so far */
    buffer said;      /* letters: those of the piece in hand */
    size_t said_done; /* how many of them its earlier phrases have covered */
    short_text words; /* the piece's first, for a warning */

    buffer samples; /* of the latest attempt */
    hearing heard;
    buffer letters, spans, places; /* of what was heard */
} verifier;

/* `recogniser` may be NULL. Call verifier_free() in any case. */
utter_status verifier_init(verifier *v, const utter_model *recogniser, const speech_model *model,
                           speech_request *request);
void verifier_free(verifier *v);

/* In place of steps->render(). The chain lasts until the next call. */
utter_status verifier_render(verifier *v, const synthesis *steps, speech_state *state,
                             const speech_request *request, speech_phrase *phrase, flow **sound);

#endif
