/* Text to IPA as the Python package phonemizer does it, for models that were trained on that: the
 * text is cut at its punctuation, espeak-ng reads each stretch alone, and the marks go back in. */
#ifndef UTTER_TEXT_PUNCTUATED_H
#define UTTER_TEXT_PUNCTUATED_H

#include "base/buffer.h"

/* Appends the IPA of valid UTF-8 text, with stress marks and no ties. As in phonemes.h, what stands
 * between "[[" and "]]" is IPA already. */
utter_status punctuated_phonemes(const char *voice, const char *text, buffer *ipa);

#endif
