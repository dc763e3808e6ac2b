/* Speech that is made for a check, and judged by what a recogniser hears of it. */
#ifndef UTTER_CHECK_HEARING_H
#define UTTER_CHECK_HEARING_H

#include "tasks/check/checker.h"
#include "tasks/check/passages.h"

typedef struct {
    buffer samples; /* mono floats */
    uint32_t rate;
} sound;

static inline size_t sound_length(const sound *s)
{
    return s->samples.size / sizeof(float);
}

/* Opens c->aids[kind] as the options name it, or else as `usual`. Aids run on the CPU, so that a
 * GPU's fault cannot hide itself. */
utter_status aid_open(utter_checker *c, aid_kind kind, const char *usual);

/* Passes on the status of a call to an aid, whose failure is then not taken for the model's. */
utter_status aid_status(utter_checker *c, aid_kind kind, utter_status status);

/* The caller frees out->samples in any case. */
utter_status speak_whole_text(utter_checker *c, const utter_model *model, const char *text,
                              utter_speak_options options, sound *out);

/* Opens the speaker, and gives the passage of its language. */
utter_status speaker_open(utter_checker *c, const passage **p);
utter_status speaker_say(utter_checker *c, const char *text, sound *out);

/* Opens the listener that suits a passage. Call it before slow work, which its failure would
 * waste. */
utter_status listener_open(utter_checker *c, const passage *p);

/* Judges the finding by what `recogniser` hears in a sound of the passage, and appends that to the
 * draft. The recogniser is the listener or the model. */
utter_status judge_by_ear(utter_checker *c, const utter_model *recogniser, const sound *s,
                          const passage *p);

#endif
