/* What the steps of a model's check share. checker.c runs the steps in order. */
#ifndef UTTER_CHECK_CHECKER_H
#define UTTER_CHECK_CHECKER_H

#include "load/model.h"

/* The other models that a check uses. Each is opened at its first use. */
typedef enum { AID_LISTENER, AID_SPEAKER, AID_CODEC, AID_COUNT } aid_kind;

typedef struct {
    const char *name;
    utter_model *model;
} aid;

struct utter_checker {
    const char *name;
    utter_model_options model_options;
    utter_checker_options options;
    utter_model *model;
    aid aids[AID_COUNT];
    bool aid_failed;        /* The latest failure is an aid's, and says nothing of the model. */
    buffer private_folders; /* a list of names, each with its last slash, that findings leave out */

    size_t next_step;
    bool has_ended;
    first_failure failure;
    utter_finding finding;
    buffer draft, text; /* the finding's text, as a step writes it and as it is shown */
};

/* Each step sets the verdict and the figures of c->finding, and writes c->draft. */
utter_status check_files(utter_checker *c);
utter_status check_speech(utter_checker *c);
utter_status check_cloning(utter_checker *c);
utter_status check_listening(utter_checker *c);
utter_status check_round_trip(utter_checker *c);
utter_status check_hints(utter_checker *c);
utter_status check_silence(utter_checker *c);
utter_status check_song(utter_checker *c);
utter_status check_prediction(utter_checker *c);

/* Whether the model has the steps that check_hints() and check_silence() run. */
bool has_hints(const utter_model *model);
bool has_known_silence(const utter_model *model);

/* Passes the finding if the value is at most the limit, so NaN fails. */
static inline void judge(utter_checker *c, double value, double limit)
{
    c->finding.value = value;
    c->finding.limit = limit;
    c->finding.verdict = value <= limit ? UTTER_PASSED : UTTER_FAILED;
}

static inline bool is_passed(const utter_checker *c)
{
    return c->finding.verdict == UTTER_PASSED;
}

#endif
