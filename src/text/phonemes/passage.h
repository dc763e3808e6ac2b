/* Cuts legible text into passages that espeak-ng can take. Its buffers have fixed sizes: past them
 * it drops words without notice, or overruns its stack. */
#ifndef UTTER_PHONEMES_PASSAGE_H
#define UTTER_PHONEMES_PASSAGE_H

#include "base/buffer.h"

/* Replaces `passage` with the next one from *text, which it moves towards `end`. */
utter_status passage_next(const char **text, const char *end, buffer *passage);

#endif
