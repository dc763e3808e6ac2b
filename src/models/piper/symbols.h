/* Phonemes to a voice's ids. */
#ifndef UTTER_PIPER_SYMBOLS_H
#define UTTER_PIPER_SYMBOLS_H

#include "base/error.h"
#include "family/family.h"
#include "models/piper/config.h"

bool piper_has_symbol(const piper_config *c, UChar32 symbol);

/* Appends IPA or letters as the voice was trained on them: decomposed, and with its replacements.
 */
utter_status piper_symbols(const piper_config *c, const char *text, buffer *symbols);

/* Replaces `ids` (int32) with: start, pad, each symbol and a pad, end. Symbols that the voice lacks
 * are skipped, and if none is left, `ids` is empty.
 *
 * Takes at most `limit` symbols of the decomposed text at *text, ending at a space if it can, and
 * moves *text past them. */
utter_status piper_ids(const piper_config *c, const char **text, int limit, buffer *ids);

/* Tells the request how long each symbol lasts, given the frames of the ids that they made. */
utter_status piper_time_symbols(const piper_config *c, const speech_request *request,
                                byte_string symbols, const int32_t *frames, size_t ids);

/* Arabic is mostly written without its short vowels, which espeak-ng cannot guess. Piper adds their
 * marks with a network of its own, in training too, for each voice whose espeak voice is "ar". */

/* Refuses a piece of Arabic that lacks those marks, if the voice is one of those. */
utter_status piper_require_vowel_marks(const char *espeak_voice, const char *text);

#endif
