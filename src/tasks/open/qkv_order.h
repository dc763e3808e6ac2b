/* The order of the query, key and value rows in another program's GPT-NeoX GGUF file, which no key
 * records. The wrong one gives nonsense, so the model's own scores decide. */
#ifndef UTTER_OPEN_QKV_ORDER_H
#define UTTER_OPEN_QKV_ORDER_H

#include "load/model.h"

/* Replaces *model, which was opened by this name and these options, if it guessed the order and the
 * other is clearly better. The caller closes *model in any case. */
utter_status qkv_order_settle(utter_model **model, const char *name, const utter_model_options *o);

/* Adds the order to o->flags if the files leave it open, which loads the model for a moment. */
utter_status qkv_order_find(const model_files *files, const char *name, utter_model_options *o);

#endif
