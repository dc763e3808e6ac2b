/* The checks of a utter_plan. Each check passes if the options have no plan. */
#ifndef UTTER_OPEN_PLAN_H
#define UTTER_OPEN_PLAN_H

#include "load/model_files.h"

extern const locate_checks PLAN_CHECKS;

#endif
