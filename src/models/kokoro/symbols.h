/* From text to Kokoro's symbols, and from those to ids. */
#ifndef UTTER_KOKORO_SYMBOLS_H
#define UTTER_KOKORO_SYMBOLS_H

#include "base/buffer.h"

extern const char *const KOKORO_LANGUAGES[]; /* ends with NULL */

/* By the first letter of a voice's name, such as "bf_emma"; 0 for any other. */
int kokoro_language_by_letter(char first);

const char *kokoro_espeak_voice(int language);

/* Refuses Japanese or Chinese for the voices of those languages, whose front ends utter lacks. */
utter_status kokoro_check_script(char voice_letter, const char *text);

/* Appends the symbols of valid UTF-8. */
utter_status kokoro_phonemes(int language, const char *text, buffer *symbols);

/* 0, which is also the id of both ends, for a code point that the model lacks. */
int32_t kokoro_id(int32_t c);

#endif
