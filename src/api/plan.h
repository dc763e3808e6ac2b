/* The checks of a utter_plan, in order of what they need to know. Each passes if the options have
 * none. */
#ifndef UTTER_API_PLAN_H
#define UTTER_API_PLAN_H

#include "api/location.h"

utter_status plan_check(const utter_model_options *o);

/* Once the family is known, and before its files are fetched. */
utter_status plan_check_family(const utter_model_options *o, const location *at, const family *f);

/* Once the files are there, and before they are read. */
utter_status plan_check_files(const utter_model_options *o, const model_files *files);

/* The PATH of a replacement that is "part=PATH", or else NULL. */
const char *part_assigned(const char *replacement, const char *part);

/* The same among all of the options' replacements, of which the last counts. */
const char *part_replacement(const utter_model_options *o, const char *part);

#endif
