/* EnCodec's config.json. The tensors tell every size, so it is only checked. */
#ifndef UTTER_ENCODEC_CONFIG_H
#define UTTER_ENCODEC_CONFIG_H

#include "base/error.h"

enum { ENCODEC_RATE = 24000 };

/* Refuses settings that would make the same tensors compute something else. */
utter_status encodec_check_config(const char *path);

/* The failure for a file of one of the other models. */
utter_status encodec_refuse_rate(const char *path, double rate);

#endif
