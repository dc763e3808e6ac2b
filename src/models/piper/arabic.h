/* Arabic is mostly written without its short vowels, which espeak-ng cannot guess. Piper adds their
 * marks with a network of its own, in training too, for each voice whose espeak voice is "ar". */
#ifndef UTTER_PIPER_ARABIC_H
#define UTTER_PIPER_ARABIC_H

#include "base/error.h"

/* Refuses a piece of Arabic that lacks those marks, if the voice is one of those. */
utter_status piper_require_vowel_marks(const char *espeak_voice, const char *text);

#endif
