/* Text to IPA through espeak-ng, which runs in other processes. Any thread may call these. */
#ifndef UTTER_PHONEMES_PHONEMES_H
#define UTTER_PHONEMES_PHONEMES_H

#include "base/buffer.h"

/* Lets espeak-ng start while the caller loads a model. The calls below report any failure. */
void phonemes_prepare(void);

/* Checks that espeak-ng is installed and has this voice, such as "en-us". */
utter_status phonemes_check_voice(const char *voice);

/* Appends the IPA of valid UTF-8 text: words apart, stress marks before vowels, no ties. A clause
 * ends with its mark, one of ". ? ! , : ;", and a space if more follows. What stands between "[["
 * and "]]" is taken as IPA already. Letters of a script other than the voice's own are read by
 * their Latin spelling. */
utter_status phonemes_from_text(const char *voice, const char *text, buffer *ipa);

/* The same for each of a list of names, as in buffer.h, giving another. It is quicker for single
 * words, but one word may colour the next. */
utter_status phonemes_of_each(const char *voice, const buffer *texts, buffer *list);

#endif
