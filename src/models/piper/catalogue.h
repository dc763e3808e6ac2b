/* The published voices, whose names are LOCALE-SPEAKER-QUALITY. */
#ifndef UTTER_PIPER_CATALOGUE_H
#define UTTER_PIPER_CATALOGUE_H

#include "utter.h"

utter_status piper_find_name(const char *name, char **repo, char **main_file);
utter_status piper_list(uint32_t flags, utter_model_entry_fn each, void *user);

#endif
