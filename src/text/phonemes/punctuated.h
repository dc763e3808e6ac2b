/* Text to IPA as the Python package phonemizer does it, for models that were trained on that: the
 * text is cut at its punctuation, espeak-ng reads each stretch alone, and the marks go back in.
 * Stretches with only quotes or brackets between them are read together. */
#ifndef UTTER_PHONEMES_PUNCTUATED_H
#define UTTER_PHONEMES_PUNCTUATED_H

#include "base/buffer.h"

/* Appends the IPA of valid UTF-8 text, with stress marks and no ties. As in phonemes.h, what stands
 * between "[[" and "]]" is IPA already. */
utter_status punctuated_phonemes(const char *voice, const char *text, buffer *ipa);

/* For a model with symbols of its own. espeak-ng's IPA has ties, as in "t^ʃ", and each rule of the
 * list in turn replaces all that it finds there. A `from` between spaces is a whole word. English
 * words that espeak-ng would fuse, such as "in the", stay apart. */
typedef struct {
    const char *from, *to; /* A NULL `from` ends a list. */
} respelling;

utter_status respelled_phonemes(const char *voice, const respelling *rules, const char *text,
                                buffer *ipa);

/* The bytes of the first of the fewest even parts that have at most `most` code points. It ends at
 * a clause or a word if one is near. */
size_t punctuated_first_part(const char *ipa, size_t most);

/* Whether a space after this code point ends a clause. */
bool punctuated_ends_clause(int32_t c);

#endif
