/* What the user may have meant by a name that is no model's, or by a voice of another model. */
#ifndef UTTER_LOAD_NEAR_NAMES_H
#define UTTER_LOAD_NEAR_NAMES_H

#include "load/location.h"

/* Passes on a failure to find at->name. Its message gains the nearest short name, if one is near.
 */
utter_status suggest_model(const location *at, utter_status status);

/* Refuses a voice that is another family's than `f`, or that is a model's short name. */
utter_status refuse_foreign_voice(const family *f, const char *voice);

#endif
