/* From text to the IPA that VALL-E was trained on, and from that to ids. */
#ifndef UTTER_VALLE_SCRIPT_H
#define UTTER_VALLE_SCRIPT_H

#include "base/buffer.h"

enum { VALLE_LANGUAGE_COUNT = 6 };

/* In the order of the model's table. */
extern const char *const VALLE_LANGUAGES[VALLE_LANGUAGE_COUNT + 1]; /* ends with NULL */

const char *valle_espeak_voice(int language);

utter_status valle_check_language(int language);

/* Appends the IPA of valid UTF-8. */
utter_status valle_phonemes(int language, const char *text, buffer *ipa);

/* VALL-E's tokenizer for IPA. No checkpoint holds its merges, so its tables are here. */
enum { VALLE_UNKNOWN, VALLE_BEGIN, VALLE_END };

bool valle_has_symbol(int32_t c);

/* Replaces `ids`, which are int32, by those of valid UTF-8 between VALLE_BEGIN and VALLE_END. */
utter_status valle_tokenize(const char *ipa, size_t bytes, buffer *ids);

/* Appends the IPA of an id below 256: at most 16 bytes, and none for a special one. */
utter_status valle_spell(int32_t id, buffer *ipa);

#endif
