/* Which of a codec's steps lead from one form to another. A set of forms is bits such as
 * UTTER_AUDIO, and an empty one stands for all. */
#ifndef UTTER_LOAD_ROUTE_H
#define UTTER_LOAD_ROUTE_H

#include "load/model.h"

enum { ALL_FORMS = UTTER_AUDIO | UTTER_LATENTS | UTTER_CODES | UTTER_HINTS };
#define ENCODING_STEPS (STEP_BIT(STEP_ENCODE) | STEP_BIT(STEP_QUANTISE))

static inline uint32_t forms_or_all(uint32_t forms)
{
    return forms ? forms : ALL_FORMS;
}

utter_status forms_check(uint32_t forms);

typedef struct {
    char text[48];
} form_words;
form_words forms_named(uint32_t forms); /* such as "audio or latents" */

/* The steps that lead from any form in `from` to any form in `to`. Fails if there are none. */
utter_status steps_for_forms(const family *f, uint32_t from, uint32_t to, step_set *steps);

/* Fails unless the model has loaded every step from some form in `from` to some form in `to`. */
utter_status route_require(const utter_model *model, uint32_t from, uint32_t to);

#endif
