/* EleutherAI's models, by their short names. */
#ifndef UTTER_NEOX_CATALOGUE_H
#define UTTER_NEOX_CATALOGUE_H

#include "utter.h"

utter_status neox_find_name(const char *name, char **repo, char **main_file);
utter_status neox_list(uint32_t flags, utter_model_entry_fn each, void *user);

#endif
