/* Matches language tags, such as "en_GB" and "EN-us". */
#ifndef UTTER_COMMON_LANGUAGES_H
#define UTTER_COMMON_LANGUAGES_H

#include "base/buffer.h"

/* Without `exactly`, the regions may differ. */
bool is_same_language(const char *a, const char *b, bool exactly);

/* `languages` ends with NULL. */
utter_status language_find(const char *const *languages, const char *language, int *index);

#endif
