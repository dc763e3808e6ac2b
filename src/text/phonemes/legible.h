/* Keeps from espeak-ng the characters that it cannot take. To spell a letter of another script it
 * changes language in the middle of a word, and then 1.51 can use memory that it has freed. */
#ifndef UTTER_PHONEMES_LEGIBLE_H
#define UTTER_PHONEMES_LEGIBLE_H

#include "base/buffer.h"

/* Appends the text up to `end` in the voice's own script and Latin letters: "Москва" becomes
 * "Moskva" for an English voice. Pictures and controls become spaces. */
utter_status legible_append(const char *voice, const char *text, const char *end, buffer *out);

#endif
