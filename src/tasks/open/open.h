/* What converting shares with opening. */
#ifndef UTTER_OPEN_OPEN_H
#define UTTER_OPEN_OPEN_H

#include "load/model.h"

/* Adds the order of a text model's query, key and value rows to o->flags, if its files do not tell
 * the order. This loads the model for a moment. */
utter_status qkv_order_find(const model_files *files, const char *name, utter_model_options *o);

#endif
