/* What every piece of a request starts from: a transcript, and the codes of its speech.
 *
 * A seed does not fix Dia's voices; only a prompt does. So pieces join the prompt until it has
 * enough of each speaker, except those whom a cloned voice has. */
#ifndef UTTER_DIA_PROMPT_H
#define UTTER_DIA_PROMPT_H

#include "models/dia/model.h"
#include "models/dia/sampling.h"
#include "models/dia/script.h"

/* Starts zeroed. */
typedef struct {
    buffer tokens, codes;
    int frames;
    int cloned_frames; /* the first of those, which the user gave */
    speaker_set cloned_speakers;
    int refusals; /* of pieces that could not join */
} dia_prompt;

void dia_prompt_free(dia_prompt *p);

/* The longest prompt that leaves room to speak. */
int dia_most_prompt_frames(const dia *m);

/* Checks a voice against the model. Unless it is `raw`, its transcript is cleaned as prose is. */
utter_status dia_prompt_from_voice(dia_prompt *p, const dia *m, const utter_voice *voice, bool raw);

/* The most tokens of a piece for which the prompt leaves room. */
size_t dia_prompt_longest_piece(const dia_prompt *p, const dia *m);

/* The speakers that it lacks, if it has room for more. */
speaker_set dia_prompt_wanted(const dia_prompt *p, const dia *m);

/* Appends its tokens and then a piece's, as Dia should read them. */
utter_status dia_prompt_join(const dia_prompt *p, const buffer *piece, buffer *all);

/* Adds a piece that was spoken from this prompt, if it is whole and fits. */
utter_status dia_prompt_extend(dia_prompt *p, const dia *m, const buffer *tokens,
                               const dia_generation *run);

#endif
