/* Makes text into passages that espeak-ng can take. To spell a letter of another script it changes
 * language in the middle of a word, and then 1.51 can use memory that it has freed. Its buffers
 * have fixed sizes: past them it drops words without notice, or overruns its stack. */
#ifndef UTTER_PHONEMES_PASSAGE_H
#define UTTER_PHONEMES_PASSAGE_H

#include "base/buffer.h"

/* Appends the text up to `end` in the voice's own script and Latin letters: "Москва" becomes
 * "Moskva" for an English voice. Pictures and controls become spaces. */
utter_status legible_append(const char *voice, const char *text, const char *end, buffer *out);

/* Replaces `passage` with the next one from the legible *text, which it moves towards `end`. */
utter_status passage_next(const char **text, const char *end, buffer *passage);

#endif
