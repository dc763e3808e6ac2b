/* From text to the IPA that VALL-E was trained on. */
#ifndef UTTER_VALLE_SCRIPT_H
#define UTTER_VALLE_SCRIPT_H

#include "base/buffer.h"

enum { VALLE_LANGUAGE_COUNT = 6 };

/* In the order of the model's table. */
extern const char *const VALLE_LANGUAGES[VALLE_LANGUAGE_COUNT + 1]; /* ends with NULL */

utter_status valle_check_language(int language);

/* Appends the IPA of valid UTF-8. */
utter_status valle_phonemes(int language, const char *text, buffer *ipa);

#endif
