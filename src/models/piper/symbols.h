/* Phonemes to a voice's ids. */
#ifndef UTTER_PIPER_SYMBOLS_H
#define UTTER_PIPER_SYMBOLS_H

#include "models/piper/config.h"

/* Replaces `ids` (int32) with: start, pad, each symbol and a pad, end. Symbols that the voice lacks
 * are skipped, and if none is left, `ids` is empty.
 *
 * Takes at most `limit` symbols of the decomposed text at *text, ending at a space if it can, and
 * moves *text past them. */
utter_status piper_ids(const piper_config *c, const char **text, int limit, buffer *ids);

#endif
